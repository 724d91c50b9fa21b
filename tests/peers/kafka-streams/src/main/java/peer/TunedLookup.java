package peer;

import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Does what {@link Lookup} does, with no binding. Rows and orders stay bytes throughout. */
final class TunedLookup extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  private static final String STORE = "customers";

  private final Members order = new Members();
  private final Envelope envelope = new Envelope(order);
  private final Members.Member buyer = order.want("buyer");
  private final Pairs pairs = new Pairs();
  private final Telemetry.Subpart in;
  private final Telemetry.Subpart out;
  private KeyValueStore<byte[], byte[]> customers;

  /** Copies the customers' topic to the store. */
  private static final class Loader extends ContextualProcessor<byte[], byte[], Void, Void> {
    @Override
    public void process(Record<byte[], byte[]> record) {
      KeyValueStore<byte[], byte[]> store = context().getStateStore(STORE);
      store.put(record.key(), record.value());
    }
  }

  private TunedLookup(Telemetry telemetry) {
    in = telemetry.new Subpart("left.in");
    out = telemetry.new Subpart("left.out");
  }

  static Topology topology(Telemetry telemetry) {
    var bytes = Serdes.ByteArray();
    var store = Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(STORE), bytes, bytes);
    var topology =
        new Topology()
            .addGlobalStore(
                store.withLoggingDisabled(),
                "rows",
                bytes.deserializer(),
                bytes.deserializer(),
                Main.topic("customers"),
                "loader",
                Loader::new)
            .addSource("in", Main.topic("in"))
            .addProcessor("p", () -> new TunedLookup(telemetry), "in");
    return Main.withSinks(topology, "out");
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    if (customers == null) {
      customers = context().getStateStore(STORE);
    }
    order.read(record.value());
    in.count();
    var key = Json.bytes(buyer.text());
    var customer = customers.get(key);
    if (customer != null) {
      out.count();
      var pair = pairs.of(buyer, envelope, record.value(), customer);
      context().forward(new Record<>(key, pair, record.timestamp(), record.headers()), "out");
    }
  }
}
