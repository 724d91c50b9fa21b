package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Named;
import org.apache.kafka.streams.processor.api.ProcessorSupplier;
import org.apache.kafka.streams.state.Stores;

/** The stage before a stateful processor: as in weir, its input may have any key. */
final class Keyed {
  static final String STORE = "state";

  private Keyed() {}

  static KStream<byte[], byte[]> by(
      StreamsBuilder builder, String topic, Function<JsonNode, String> key) {
    return builder.<byte[], byte[]>stream(Main.topic(topic))
        .selectKey((old, value) -> Json.bytes(key.apply(Json.read(value))));
  }

  /** As {@link #by}, with no tree. The key is made of the text of one member. */
  static KStream<byte[], byte[]> byMember(
      StreamsBuilder builder, String topic, String name, UnaryOperator<String> key) {
    // The benchmarks have one stream thread.
    var message = new Members();
    var member = message.want(name);
    return builder.<byte[], byte[]>stream(Main.topic(topic))
        .selectKey(
            (old, value) -> {
              message.read(value);
              return Json.bytes(key.apply(member.text()));
            });
  }

  /** Adds the processor p, which gets RocksDB behind a cache. */
  static void process(
      StreamsBuilder builder,
      KStream<byte[], byte[]> keyed,
      ProcessorSupplier<byte[], byte[], byte[], byte[]> processor) {
    builder.addStateStore(
        Stores.keyValueStoreBuilder(
                Stores.persistentKeyValueStore(STORE), Serdes.String(), Serdes.ByteArray())
            .withCachingEnabled());
    keyed.process(processor, Named.as("p"), STORE);
  }
}
