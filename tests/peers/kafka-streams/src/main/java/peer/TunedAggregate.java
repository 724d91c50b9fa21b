package peer;

import java.nio.ByteBuffer;
import java.util.Locale;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Does what {@link Aggregate} does, with no tree. It knows the shape of its state, so it writes the
 * one operation without comparing anything.
 */
final class TunedAggregate extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private static final byte[] ID = Json.bytes("{\"_id\":");
  private static final byte[] TYPE = Json.bytes(",\"_type\":");
  private static final byte[] CORR = Json.bytes(",\"_corr\":");
  private static final byte[] SEQUENCE = Json.bytes(",\"_seq\":");
  private static final byte[] TIMESTAMP = Json.bytes(",\"_timestamp\":");
  private static final byte[] VALUE = Json.bytes(",\"value\":");
  private static final byte[] COMMAND = Json.bytes(",\"_command\":");
  private static final byte[] JWT = Json.bytes(",\"_jwt\":");
  private static final byte[] BEFORE = Json.bytes(",\"_before\":");
  private static final byte[] AFTER = Json.bytes(",\"_after\":");
  private static final byte[] ADD = operation("add");
  private static final byte[] REPLACE = operation("replace");
  private static final byte[] END_OF_OPERATIONS = Json.bytes("}]}");
  private static final byte[] END = Json.bytes("}");

  private final Members command = new Members();
  private final Envelope envelope = new Envelope(command);
  private final Members.Member id = command.want("_id");
  private final Members.Member type = command.want("_type");
  private final Members.Member name = command.want("_command");
  private final Members.Member amount = command.want("amount");
  private final Members state = new Members();
  private final Members.Member value = state.want("value");
  private final Members.Member sequence = state.want("_seq");
  private final Splicer splicer = new Splicer();
  private final Telemetry.Subpart arrived;
  private final Telemetry.Subpart changed;

  private TunedAggregate(Telemetry telemetry) {
    arrived = telemetry.new Subpart("command.add");
    changed = telemetry.new Subpart("event.add");
  }

  private static byte[] operation(String name) {
    return Json.bytes(",\"_ops\":[{\"op\":\"" + name + "\",\"path\":\"/value\",\"value\":");
  }

  /** If it {@code trustsKeys}, it is right only while every command has its id as its key. */
  static Topology topology(Telemetry telemetry, boolean trustsKeys) {
    var builder = new StreamsBuilder();
    KStream<byte[], byte[]> commands =
        trustsKeys
            ? builder.stream(Main.topic("t-command"))
            : Keyed.byMember(builder, "t-command", "_id", id -> id.toLowerCase(Locale.ROOT))
                .repartition();
    Keyed.process(builder, commands, () -> new TunedAggregate(telemetry));
    return Main.withSinks(builder.build(), "t-event", "t-event-full", "t-aggregate", "t-reply");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    KeyValueStore<String, byte[]> store = context().getStateStore(Keyed.STORE);
    command.read(record.value());
    arrived.note(envelope, context());
    var seen = "c" + envelope.corr.text();
    if (store.get(seen) != null || envelope.user() == null) {
      return;
    }

    var key = "s" + id.text();
    var stored = store.get(key);
    var before = stored == null ? identity().add(END).take() : stored;
    state.read(before);
    var total = (long) value.number() + (long) amount.number();
    identity().add(CORR).add(envelope.corr).add(TIMESTAMP).add(context().currentSystemTimeMs());
    var stamp = splicer.add(SEQUENCE).add(stored == null ? 0 : (long) sequence.number() + 1).take();
    var after = splicer.add(stamp).add(VALUE).add(total).add(END).take();
    store.put(key, after);
    store.put(seen, ByteBuffer.allocate(8).putLong(record.timestamp()).array());
    changed.note(envelope, context());

    splicer.add(stamp).add(COMMAND).add(name).add(JWT).add(envelope.jwt);
    var event =
        splicer.add(stored == null ? ADD : REPLACE).add(total).add(END_OF_OPERATIONS).take();
    var full = splicer.addOpen(event).add(BEFORE).add(before).add(AFTER).add(after).add(END).take();
    var published = splicer.addOpen(after).add(JWT).add(envelope.jwt).add(END).take();
    context().forward(record.withValue(event), "t-event");
    context().forward(record.withValue(full), "t-event-full");
    context().forward(record.withValue(published), "t-aggregate");
    context().forward(record.withValue(published), "t-reply");
  }

  private Splicer identity() {
    return splicer.add(ID).add(id).add(TYPE).add(type);
  }
}
