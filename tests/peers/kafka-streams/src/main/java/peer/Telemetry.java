package peer;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.TextNode;
import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.metrics.LongCounter;
import io.opentelemetry.exporter.otlp.metrics.OtlpGrpcMetricExporter;
import io.opentelemetry.sdk.metrics.SdkMeterProvider;
import io.opentelemetry.sdk.metrics.export.PeriodicMetricReader;
import java.time.Instant;
import java.util.Locale;
import java.util.UUID;
import org.apache.avro.generic.GenericRecord;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;

/** The counter and the event traces, as weir makes them. */
final class Telemetry {
  private final String instance = UUID.randomUUID().toString();
  private final SdkMeterProvider provider;
  private final LongCounter messages;
  private final int percentage;

  Telemetry(String endpoint, int percentage) {
    var exporter = OtlpGrpcMetricExporter.builder().setEndpoint(endpoint).build();
    this.provider =
        SdkMeterProvider.builder()
            .registerMetricReader(PeriodicMetricReader.create(exporter))
            .build();
    this.messages = provider.get("peer").counterBuilder("json_streams.messages").build();
    this.percentage = percentage;
  }

  void close() {
    provider.close();
  }

  /** A join's two subparts with this ending, the left one first. */
  Subpart[] bySide(String ending) {
    return new Subpart[] {new Subpart("left." + ending), new Subpart("right." + ending)};
  }

  /** One subpart of the part p, with all that can be prepared once. */
  final class Subpart {
    private final Attributes attributes;
    private final String head;

    Subpart(String name) {
      attributes =
          Attributes.builder()
              .put("application", "app")
              .put("instance", instance)
              .put("part", "p." + name)
              .put("profile.frame.type", "json-streams")
              .put("profile.frame.version", "0.1.0")
              .build();
      head =
          """
          {"attributes":{"application":"app","instance":"%s","part":"p","profile.frame.type":"json-streams",\
          "profile.frame.version":"0.1.0"},"serviceNamespace":"peer","serviceName":"app","serviceVersion":"1",\
          "name":"%s","timestampNanos":\
          """
              .formatted(instance, name);
    }

    void count() {
      messages.add(1, attributes);
    }

    void note(JsonNode message, ProcessorContext<byte[], byte[]> context) {
      count();
      var id = message.path("_corr").asText().toLowerCase(Locale.ROOT);
      if (isSampled(id)) {
        var user = message.path("_jwt").path("sub") instanceof TextNode name ? name.asText() : null;
        trace(id, user, context);
      }
    }

    void note(GenericRecord message, ProcessorContext<byte[], byte[]> context) {
      count();
      var id = message.get("_corr").toString().toLowerCase(Locale.ROOT);
      if (isSampled(id)) {
        trace(id, ((GenericRecord) message.get("_jwt")).get("sub").toString(), context);
      }
    }

    void note(Envelope message, ProcessorContext<byte[], byte[]> context) {
      count();
      var id = message.corr.text().toLowerCase(Locale.ROOT);
      if (isSampled(id)) {
        trace(id, message.user(), context);
      }
    }

    private boolean isSampled(String id) {
      var hash = Math.abs((long) id.hashCode());
      return id.length() == 36 && hash % 10 * 10 + hash / 10 % 10 < percentage;
    }

    private void trace(String id, String user, ProcessorContext<byte[], byte[]> context) {
      var now = Instant.now();
      var quoted =
          user == null
              ? ""
              : ",\"username\":\""
                  + new String(JsonStringEncoder.getInstance().quoteAsString(user))
                  + '"';
      var trace =
          head
              + (now.getEpochSecond() * 1_000_000_000 + now.getNano())
              + ",\"traceId\":\""
              + id
              + '"'
              + quoted
              + '}';
      context.forward(
          new Record<>(Json.bytes(id), Json.bytes(trace), now.toEpochMilli()), "traces");
    }
  }
}
