package peer;

import com.fasterxml.jackson.core.io.NumberOutput;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;

/** Does what {@link Enrich} does, with no tree. */
final class TunedEnrich extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private static final byte[] TOTAL = Json.bytes(",\"total\":");
  private static final byte[] LARGE = Json.bytes(",\"band\":\"large\"}");
  private static final byte[] SMALL = Json.bytes(",\"band\":\"small\"}");

  private final Members order = new Members();
  private final Envelope envelope = new Envelope(order);
  private final Members.Member status = order.want("status");
  private final Members.Member price = order.want("price");
  private final Members.Member quantity = order.want("quantity");
  private final Splicer splicer = new Splicer();
  private final Telemetry.Subpart in;
  private final Telemetry.Subpart out;

  private TunedEnrich(Telemetry telemetry) {
    in = telemetry.new Subpart("in");
    out = telemetry.new Subpart("out");
  }

  static Topology topology(Telemetry telemetry) {
    var topology = new Topology().addSource("in", Main.topic("in"));
    topology.addProcessor("p", () -> new TunedEnrich(telemetry), "in");
    return Main.withSinks(topology, "out");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    order.read(record.value());
    in.note(envelope, context());
    if (status.text().equals("cancelled")) {
      return;
    }
    var total = price.number() * quantity.number();
    splicer.addOpen(record.value()).add(TOTAL).add(Json.bytes(NumberOutput.toString(total, true)));
    var enriched = splicer.add(total > 100 ? LARGE : SMALL).take();
    out.note(envelope, context());
    context().forward(record.withValue(enriched), "out");
  }
}
