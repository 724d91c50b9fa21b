package peer;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonRawValue;
import com.fasterxml.jackson.databind.JsonNode;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;

/**
 * Pairs each order with its buyer. The table is global, which is what weir's is: it is loaded
 * first, and the orders need no repartition topic.
 */
final class Lookup {
  @JsonIgnoreProperties(ignoreUnknown = true)
  record Fields(
      String buyer, @JsonProperty("_corr") String corr, @JsonProperty("_jwt") JsonNode jwt) {}

  record Order(Fields fields, byte[] json) {}

  /** Both sides go in as the text that they are. */
  record Pair(
      @JsonProperty("_id") String id,
      @JsonProperty("_corr") String corr,
      @JsonProperty("_jwt") JsonNode jwt,
      @JsonRawValue String left,
      @JsonRawValue String right) {}

  private Lookup() {}

  static Topology topology(Telemetry telemetry) {
    var in = telemetry.new Subpart("left.in");
    var out = telemetry.new Subpart("left.out");
    var builder = new StreamsBuilder();
    var customers =
        builder.globalTable(
            Main.topic("customers"), Consumed.with(Serdes.String(), Serdes.String()));
    builder.<byte[], byte[]>stream(Main.topic("in"))
        .peek((key, json) -> in.count())
        .mapValues(json -> new Order(Json.read(json, Fields.class), json))
        .join(customers, (key, order) -> order.fields().buyer(), Lookup::pair)
        .peek((key, pair) -> out.count())
        .map((key, pair) -> KeyValue.pair(pair.id(), Json.write(pair)))
        .to(Main.topic("out"), Produced.keySerde(Serdes.String()));
    return builder.build();
  }

  private static Pair pair(Order order, String customer) {
    var fields = order.fields();
    return new Pair(fields.buyer(), fields.corr(), fields.jwt(), Json.text(order.json()), customer);
  }
}
