package peer;

import org.apache.avro.generic.GenericData;
import org.apache.avro.util.Utf8;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;

/** The work of {@link Enrich}, from Avro to Avro. */
final class AvroEnrich extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private static final Utf8 LARGE = new Utf8("large");
  private static final Utf8 SMALL = new Utf8("small");

  private final Avro avro = new Avro(Main.topic("out") + "-value");
  private final Telemetry.Subpart in;
  private final Telemetry.Subpart out;

  private AvroEnrich(Telemetry telemetry) {
    in = telemetry.new Subpart("in");
    out = telemetry.new Subpart("out");
  }

  static Topology topology(Telemetry telemetry) {
    var topology = new Topology().addSource("in", Main.topic("in"));
    return Main.withSinks(topology.addProcessor("p", () -> new AvroEnrich(telemetry), "in"), "out");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    var order = avro.read(record.value());
    in.note(order, context());
    if (order.get("status").toString().equals("cancelled")) {
      return;
    }
    var total = (Double) order.get("price") * (Integer) order.get("quantity");

    // The output's schema starts with the fields of the input's.
    var priced = new GenericData.Record(avro.schema);
    var fieldCount = order.getSchema().getFields().size();
    for (var index = 0; index < fieldCount; index++) {
      priced.put(index, order.get(index));
    }
    priced.put("total", total);
    priced.put("band", total > 100 ? LARGE : SMALL);
    out.note(priced, context());
    context().forward(record.withValue(avro.write(priced)), "out");
  }
}
