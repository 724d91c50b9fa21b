package peer;

import com.fasterxml.jackson.annotation.JsonProperty;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.Windowed;

/** The results of windows, in the shape that weir gives them. */
final class Results {
  record Result(@JsonProperty("_id") String id, long start, long end, Object value) {}

  private Results() {}

  /** Holds a window's updates back, and gives the last one when it has closed. */
  static <V> KStream<Windowed<String>, V> suppressed(KTable<Windowed<String>, V> windows) {
    return windows
        .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream();
  }

  static void write(KStream<Windowed<String>, ?> results, String topic) {
    results
        .map((windowed, value) -> KeyValue.pair(windowed.key(), json(windowed, value)))
        .to(Main.topic(topic), Produced.keySerde(Serdes.String()));
  }

  private static byte[] json(Windowed<String> windowed, Object value) {
    var window = windowed.window();
    return Json.write(new Result(windowed.key(), window.start(), window.end(), value));
  }
}
