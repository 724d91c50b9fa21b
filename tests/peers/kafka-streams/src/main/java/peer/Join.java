package peer;

import com.fasterxml.jackson.databind.util.RawValue;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** A many-to-many join with an endless window. A message says which side it is on. */
final class Join extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private final StringSerializer serializer = new StringSerializer();
  private final Telemetry.Subpart[] in;
  private final Telemetry.Subpart[] out;

  private Join(Telemetry telemetry) {
    in = telemetry.bySide("in");
    out = telemetry.bySide("out");
  }

  static Topology topology(Telemetry telemetry) {
    var builder = new StreamsBuilder();
    var left = Keyed.by(builder, "left", message -> message.get("order").asText());
    var right = Keyed.by(builder, "right", message -> message.get("order").asText());
    Keyed.process(builder, left.merge(right).repartition(), () -> new Join(telemetry));
    return Main.withSinks(builder.build(), "out");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    KeyValueStore<String, byte[]> store = context().getStateStore(Keyed.STORE);
    var message = Json.read(record.value());
    var side = message.get("side").asInt();
    var on = message.get("order").asText();
    in[side].note(message, context());
    try (var others = store.prefixScan((1 - side) + on + "\0", serializer)) {
      while (others.hasNext()) {
        var pair = Json.copy(message).retain("_corr", "_jwt").put("_id", on);
        pair.putRawValue(side == 0 ? "left" : "right", raw(record.value()));
        pair.putRawValue(side == 0 ? "right" : "left", raw(others.next().value));
        out[side].note(pair, context());
        context().forward(record.withValue(Json.write(pair)), "out");
      }
    }
    store.put(side + on + "\0" + message.get("_id").asText(), record.value());
  }

  private static RawValue raw(byte[] json) {
    return new RawValue(Json.text(json));
  }
}
