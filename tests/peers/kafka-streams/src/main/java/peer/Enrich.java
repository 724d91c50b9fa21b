package peer;

import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;

/** Reads three fields, and drops the order or adds two. */
final class Enrich extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private final Telemetry.Subpart in;
  private final Telemetry.Subpart out;

  private Enrich(Telemetry telemetry) {
    in = telemetry.new Subpart("in");
    out = telemetry.new Subpart("out");
  }

  static Topology topology(Telemetry telemetry) {
    var topology = new Topology().addSource("in", Main.topic("in"));
    return Main.withSinks(topology.addProcessor("p", () -> new Enrich(telemetry), "in"), "out");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    var order = Json.read(record.value());
    in.note(order, context());
    if (order.get("status").asText().equals("cancelled")) {
      return;
    }
    var total = order.get("price").asDouble() * order.get("quantity").asInt();
    order.put("total", total).put("band", total > 100 ? "large" : "small");
    out.note(order, context());
    context().forward(record.withValue(Json.write(order)), "out");
  }
}
