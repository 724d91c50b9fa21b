package peer;

import com.fasterxml.jackson.databind.node.ObjectNode;
import com.flipkart.zjsonpatch.DiffFlags;
import com.flipkart.zjsonpatch.JsonDiff;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * An aggregate whose command adds an amount. It does a little less than weir: it takes a command's
 * correlation id for its content, and has no access lists or expiry.
 */
final class Aggregate extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private static final List<String> TECHNICAL =
      List.of("_id", "_type", "_corr", "_seq", "_timestamp");
  private final Telemetry.Subpart arrived;
  private final Telemetry.Subpart changed;

  private Aggregate(Telemetry telemetry) {
    arrived = telemetry.new Subpart("command.add");
    changed = telemetry.new Subpart("event.add");
  }

  static Topology topology(Telemetry telemetry) {
    var builder = new StreamsBuilder();
    var commands =
        Keyed.by(
            builder, "t-command", command -> command.get("_id").asText().toLowerCase(Locale.ROOT));
    Keyed.process(builder, commands.repartition(), () -> new Aggregate(telemetry));
    return Main.withSinks(builder.build(), "t-event", "t-event-full", "t-aggregate", "t-reply");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    KeyValueStore<String, byte[]> store = context().getStateStore(Keyed.STORE);
    var command = Json.read(record.value());
    arrived.note(command, context());
    var seen = "c" + command.get("_corr").asText();
    if (store.get(seen) != null || !command.path("_jwt").has("sub")) {
      return;
    }
    var key = "s" + command.get("_id").asText();
    var stored = store.get(key);
    ObjectNode before =
        stored == null ? Json.copy(command).retain("_id", "_type") : Json.read(stored);
    var after =
        Json.copy(before)
            .put("value", before.path("value").asLong() + command.get("amount").asLong());
    var operations =
        JsonDiff.asJson(
            Json.copy(before).remove(TECHNICAL),
            Json.copy(after).remove(TECHNICAL),
            DiffFlags.dontNormalizeOpIntoMoveAndCopy());
    var event = Json.copy(command).retain("_id", "_type", "_corr", "_command", "_jwt");
    for (var stamped : List.of(after, event)) {
      stamped
          .put("_seq", before.path("_seq").asLong(-1) + 1)
          .put("_timestamp", context().currentSystemTimeMs())
          .set("_corr", command.get("_corr"));
    }
    store.put(key, Json.write(after));
    store.put(seen, ByteBuffer.allocate(8).putLong(record.timestamp()).array());
    changed.note(command, context());
    context().forward(record.withValue(Json.write(event.set("_ops", operations))), "t-event");
    context()
        .forward(
            record.withValue(
                Json.write(event.<ObjectNode>set("_before", before).set("_after", after))),
            "t-event-full");
    var published = record.withValue(Json.write(after.set("_jwt", command.get("_jwt"))));
    context().forward(published, "t-aggregate");
    context().forward(published, "t-reply");
  }
}
