package peer;

import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;

/** Runs the work that the property {@code work} names. Topics end in {@code suffix}. */
final class Main {
  private static final Set<String> STATELESS_WORK =
      Set.of("enrich", "tuned-enrich", "avro", "lookup", "tuned-lookup");

  /** A system property that starts so is a setting of the Kafka clients. */
  private static final String KAFKA_PREFIX = "kafka.";

  private Main() {}

  static String topic(String name) {
    return name + "-" + System.getProperty("suffix");
  }

  /** Gives the processor p a sink for each of these topics, under its name, and one for traces. */
  static Topology withSinks(Topology topology, String... names) {
    for (var name : names) {
      topology.addSink(name, topic(name), "p");
    }
    return topology.addSink("traces", topic("traces"), "p");
  }

  public static void main(String[] arguments) {
    var properties = new Properties();
    // Batches about as large and as patient as librdkafka's.
    properties.putAll(
        Map.of(
            "application.id",
            System.getProperty("id"),
            "bootstrap.servers",
            System.getProperty("brokers"),
            "state.dir",
            System.getProperty("state"),
            "default.key.serde",
            Serdes.ByteArraySerde.class,
            "default.value.serde",
            Serdes.ByteArraySerde.class,
            "producer.batch.size",
            1 << 19,
            "producer.linger.ms",
            5,
            "consumer.max.poll.records",
            2000,
            "consumer.receive.buffer.bytes",
            -1,
            "enable.metrics.push",
            false));
    // The benchmarks hold input back in an open transaction. weir always reads so.
    properties.put("consumer.isolation.level", "read_committed");
    // By default, the windows that close in the last second of a backlog wait for the next record.
    properties.put(StreamsConfig.InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_WINDOWED_AGGREGATION, 0L);
    for (var name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith(KAFKA_PREFIX)) {
        properties.put(name.substring(KAFKA_PREFIX.length()), System.getProperty(name));
      }
    }
    var work = System.getProperty("work");
    var guarantee = STATELESS_WORK.contains(work) ? "at_least_once" : "exactly_once_v2";
    properties.put("processing.guarantee", guarantee);

    if (work.equals("windows")) {
      start(Windows.topology(), properties, () -> {});
    } else {
      var telemetry = new Telemetry(System.getProperty("otlp"), Integer.getInteger("percentage"));
      start(benchmark(work, telemetry), properties, telemetry::close);
    }
  }

  private static Topology benchmark(String work, Telemetry telemetry) {
    return switch (work) {
      case "enrich" -> Enrich.topology(telemetry);
      case "avro" -> AvroEnrich.topology(telemetry);
      case "aggregate" -> Aggregate.topology(telemetry);
      case "join" -> Join.topology(telemetry);
      case "lookup" -> Lookup.topology(telemetry);
      case "sum" -> Sum.topology(telemetry, false);
      case "tuned-enrich" -> TunedEnrich.topology(telemetry);
      case "tuned-aggregate" -> TunedAggregate.topology(telemetry, false);
      case "trusting-aggregate" -> TunedAggregate.topology(telemetry, true);
      case "tuned-join" -> TunedJoin.topology(telemetry);
      case "tuned-lookup" -> TunedLookup.topology(telemetry);
      case "tuned-sum" -> Sum.topology(telemetry, true);
      default -> throw new IllegalArgumentException("no work is named " + work);
    };
  }

  private static void start(Topology topology, Properties properties, Runnable afterClose) {
    var streams = new KafkaStreams(topology, properties);
    Runtime.getRuntime()
        .addShutdownHook(
            new Thread(
                () -> {
                  streams.close();
                  afterClose.run();
                }));
    streams.start();
  }
}
