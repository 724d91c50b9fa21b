package peer;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.UnaryOperator;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Does what {@link Join} does, with no tree and no scan. As in weir, one entry has all the messages
 * of an order: for each its side, and then its id and its text, each after its length.
 */
final class TunedJoin extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private static final byte[] NO_GROUP = {};
  private static final int FRAMING_BYTES = 1 + 2 * Integer.BYTES;

  private final Members message = new Members();
  private final Envelope envelope = new Envelope(message);
  private final Members.Member id = message.want("_id");
  private final Members.Member side = message.want("side");
  private final Members.Member on = message.want("order");
  private final Pairs pairs = new Pairs();
  private final Telemetry.Subpart[] in;
  private final Telemetry.Subpart[] out;

  private TunedJoin(Telemetry telemetry) {
    in = telemetry.bySide("in");
    out = telemetry.bySide("out");
  }

  static Topology topology(Telemetry telemetry) {
    var builder = new StreamsBuilder();
    var left = Keyed.byMember(builder, "left", "order", UnaryOperator.identity());
    var right = Keyed.byMember(builder, "right", "order", UnaryOperator.identity());
    Keyed.process(builder, left.merge(right).repartition(), () -> new TunedJoin(telemetry));
    return Main.withSinks(builder.build(), "out");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    KeyValueStore<String, byte[]> store = context().getStateStore(Keyed.STORE);
    var text = record.value();
    message.read(text);
    var ownSide = (byte) side.number();
    var ownId = Json.bytes(id.text());
    in[ownSide].note(envelope, context());

    var stored = store.get(on.text());
    var group = ByteBuffer.wrap(stored == null ? NO_GROUP : stored);
    var next = ByteBuffer.allocate(group.capacity() + FRAMING_BYTES + ownId.length + text.length);
    while (group.hasRemaining()) {
      var otherSide = group.get();
      var otherId = take(group);
      var other = take(group);
      if (otherSide != ownSide) {
        var pair =
            ownSide == 0
                ? pairs.of(on, envelope, text, other)
                : pairs.of(on, envelope, other, text);
        out[ownSide].note(envelope, context());
        context().forward(record.withValue(pair), "out");
      }
      if (otherSide != ownSide || !Arrays.equals(otherId, ownId)) {
        put(next, otherSide, otherId, other);
      }
    }
    put(next, ownSide, ownId, text);
    store.put(
        on.text(),
        next.hasRemaining() ? Arrays.copyOf(next.array(), next.position()) : next.array());
  }

  private static byte[] take(ByteBuffer group) {
    var field = new byte[group.getInt()];
    group.get(field);
    return field;
  }

  private static void put(ByteBuffer group, byte side, byte[] id, byte[] text) {
    group.put(side).putInt(id.length).put(id).putInt(text.length).put(text);
  }
}
