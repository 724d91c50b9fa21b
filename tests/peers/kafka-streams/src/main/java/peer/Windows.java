package peer;

import java.math.BigDecimal;
import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.TimeWindows;

/** Tumbling, hopping and session windows over one topic, which a test compares with weir's. */
final class Windows {
  private static final Duration SIZE = Duration.ofSeconds(60);
  private static final Duration EVERY = Duration.ofSeconds(25);
  private static final Duration GAP = Duration.ofSeconds(20);
  private static final Duration GRACE = Duration.ofSeconds(1);

  record Payment(BigDecimal amount) {}

  record Totals(
      long count,
      BigDecimal sum,
      BigDecimal min,
      BigDecimal max,
      BigDecimal first,
      BigDecimal last) {
    static Totals of(Payment payment) {
      var amount = payment.amount();
      return new Totals(1, amount, amount, amount, amount, amount);
    }

    Totals then(Totals later) {
      return new Totals(
          count + later.count,
          sum.add(later.sum),
          min.min(later.min),
          max.max(later.max),
          first,
          later.last);
    }
  }

  private Windows() {}

  static Topology topology() {
    var builder = new StreamsBuilder();
    var payments =
        builder.stream(Main.topic("in"), Consumed.with(Serdes.String(), Json.serde(Payment.class)))
            .mapValues(Totals::of)
            .groupByKey(Grouped.with(Serdes.String(), Json.serde(Totals.class)));

    var tumbling = TimeWindows.ofSizeAndGrace(SIZE, GRACE);
    var hopping = tumbling.advanceBy(EVERY);
    var sessions = SessionWindows.ofInactivityGapAndGrace(GAP, GRACE);
    Results.write(
        Results.suppressed(payments.windowedBy(tumbling).reduce(Totals::then)), "peer-tumbling");
    Results.write(
        Results.suppressed(payments.windowedBy(hopping).reduce(Totals::then)), "peer-hopping");
    Results.write(
        Results.suppressed(payments.windowedBy(sessions).reduce(Totals::then)), "peer-sessions");
    return builder.build();
  }
}
