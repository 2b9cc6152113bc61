// BigDecimal, java.time and number formatting: a loan's schedule of payments.
import java.math.*;
import java.time.*;
import java.time.format.DateTimeFormatter;

public class Ledger {
    static long schedule(int loan) {
        BigDecimal balance = BigDecimal.valueOf(20_000_000L + loan * 1234L, 2), rate = new BigDecimal("0.0425");
        LocalDate date = LocalDate.of(2020, 1, 31).plusDays(loan);
        long sum = 0;
        for (int month = 0; month < 240; month++) {
            LocalDate next = date.plusMonths(1);
            while (next.getDayOfWeek().compareTo(DayOfWeek.FRIDAY) > 0) next = next.plusDays(1);
            BigDecimal days = BigDecimal.valueOf(next.toEpochDay() - date.toEpochDay());
            BigDecimal interest = balance.multiply(rate).multiply(days).divide(BigDecimal.valueOf(365), 2, RoundingMode.HALF_EVEN);
            balance = balance.add(interest).subtract(BigDecimal.valueOf(1200));
            sum = sum * 31 + (next.format(DateTimeFormatter.ISO_DATE) + ";" + balance.toPlainString() + ";" + interest.doubleValue()).hashCode();
            date = next;
        }
        return sum;
    }

    public static void main(String[] args) {
        Bench.run(() -> {
            long sum = 0;
            for (int loan = 0; loan < 80; loan++) sum += schedule(loan);
            return sum;
        });
    }
}
