import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

@Retention(RetentionPolicy.RUNTIME)
public @interface Mark {
    String value();

    int[] numbers() default {};

    Thread.State kind() default Thread.State.NEW;
}
