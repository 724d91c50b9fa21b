package peer;

import java.util.Arrays;

/** Puts a message together from pieces of JSON text, in a buffer that is used again and again. */
final class Splicer {
  private byte[] buffer = new byte[4096];
  private int length;

  Splicer add(byte[] bytes, int start, int end) {
    if (length + end - start > buffer.length) {
      buffer = Arrays.copyOf(buffer, 2 * (length + end - start));
    }
    System.arraycopy(bytes, start, buffer, length, end - start);
    length += end - start;
    return this;
  }

  Splicer add(byte[] bytes) {
    return add(bytes, 0, bytes.length);
  }

  Splicer add(long number) {
    return add(Json.bytes(Long.toString(number)));
  }

  Splicer add(Members.Member member) {
    member.copyTo(this);
    return this;
  }

  /** Adds an object without its closing brace, so that more members can follow. */
  Splicer addOpen(byte[] object) {
    var brace = object.length - 1;
    while (object[brace] != '}') {
      brace--;
    }
    return add(object, 0, brace);
  }

  /** Gives what has been added, and starts anew. */
  byte[] take() {
    var taken = Arrays.copyOf(buffer, length);
    length = 0;
    return taken;
  }
}
