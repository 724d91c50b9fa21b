package peer;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.TimeWindowedKStream;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.ValueMapper;
import org.apache.kafka.streams.kstream.Windowed;

/**
 * Sums the prices of each key's orders in five minutes. It does less than weir: it trusts the
 * input's partitioning, so it has no repartition topic, and its sums are doubles.
 */
final class Sum {
  @JsonIgnoreProperties(ignoreUnknown = true)
  record Order(double price) {}

  record Total(double total) {}

  private Sum() {}

  static Topology topology(Telemetry telemetry, boolean isTuned) {
    var in = telemetry.new Subpart("in");
    var out = telemetry.new Subpart("out");
    var builder = new StreamsBuilder();
    var prices =
        builder.stream(Main.topic("in"), Consumed.with(Serdes.String(), Serdes.ByteArray()))
            .peek((key, json) -> in.count())
            .mapValues(isTuned ? streamedPrice() : Sum::boundPrice)
            .groupByKey(Grouped.with(Serdes.String(), Serdes.Double()))
            .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(5), Duration.ofSeconds(10)));
    Results.write(
        finals(prices, isTuned).peek((key, sum) -> out.count()).mapValues(Total::new), "out");
    return builder.build();
  }

  private static Double boundPrice(byte[] json) {
    return Json.read(json, Order.class).price();
  }

  private static ValueMapper<byte[], Double> streamedPrice() {
    // The benchmarks have one stream thread.
    var order = new Members();
    var price = order.want("price");
    return json -> {
      order.read(json);
      return price.number();
    };
  }

  /** Kafka Streams has two ways to give only final results. The tuned program has the faster. */
  private static KStream<Windowed<String>, Double> finals(
      TimeWindowedKStream<String, Double> prices, boolean isTuned) {
    return isTuned
        ? prices.emitStrategy(EmitStrategy.onWindowClose()).reduce(Double::sum).toStream()
        : Results.suppressed(prices.reduce(Double::sum));
  }
}
