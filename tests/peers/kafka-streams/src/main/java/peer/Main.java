package peer;

import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;

/** Runs the work that the property {@code work} names. Topics end in {@code suffix}. */
final class Main {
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
    var telemetry = new Telemetry(System.getProperty("otlp"), Integer.getInteger("percentage"));
    var work = System.getProperty("work");
    var topology =
        switch (work) {
          case "enrich" -> Enrich.topology(telemetry);
          case "avro" -> AvroEnrich.topology(telemetry);
          case "aggregate" -> Aggregate.topology(telemetry);
          default -> Join.topology(telemetry);
        };
    var isStateless = work.equals("enrich") || work.equals("avro");
    properties.put("processing.guarantee", isStateless ? "at_least_once" : "exactly_once_v2");
    var streams = new KafkaStreams(topology, properties);
    Runtime.getRuntime()
        .addShutdownHook(
            new Thread(
                () -> {
                  streams.close();
                  telemetry.close();
                }));
    streams.start();
  }
}
