package peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Map;

/**
 * Finds some top-level members of one message after another, with Jackson's streaming parser. It
 * checks the whole text, and builds no tree.
 */
final class Members {
  private static final JsonFactory FACTORY =
      JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();

  /** One member that is wanted, as the latest message has it. */
  final class Member {
    private int start;
    private int end;
    private String text;
    private double number;

    boolean isPresent() {
      return end > 0;
    }

    String text() {
      return text;
    }

    double number() {
      return number;
    }

    /** Adds its JSON text, as it was written. */
    void copyTo(Splicer out) {
      out.add(json, start, end);
    }

    /** Looks for the members of its own value. */
    void readInto(Members inner) {
      inner.read(json, start, end);
    }

    private void read(JsonParser parser, JsonToken token, int offset) throws IOException {
      start = offset + (int) parser.currentTokenLocation().getByteOffset();
      if (token.isStructStart()) {
        parser.skipChildren();
      } else if (token.isNumeric()) {
        number = parser.getDoubleValue();
      } else {
        text = parser.getText();
      }
      end = offset + (int) parser.currentLocation().getByteOffset();
    }
  }

  private final Map<String, Member> wanted = new HashMap<>();
  private Member[] all = {};
  private byte[] json;

  Member want(String name) {
    var member = wanted.computeIfAbsent(name, absent -> new Member());
    all = wanted.values().toArray(all);
    return member;
  }

  void read(byte[] message) {
    read(message, 0, message.length);
  }

  private void read(byte[] message, int start, int end) {
    json = message;
    for (var member : all) {
      member.end = 0;
      member.text = "";
      member.number = 0;
    }
    try (var parser = FACTORY.createParser(message, start, end - start)) {
      parser.nextToken();
      for (var name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
        var member = wanted.get(name);
        var token = parser.nextToken();
        if (member == null) {
          parser.skipChildren();
        } else {
          member.read(parser, token, start);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
