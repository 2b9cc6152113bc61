import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class AdderTest {
    @Test
    public void adds() {
        assertEquals(5, Adder.add(2, 3));
    }

    @Test
    public void runsOnTheChosenVm() {
        assertEquals(System.getenv("WANTED_VM"), System.getProperty("java.vm.name"));
    }
}
