package peer;

/** Splices the pairs of the tuned joins. */
final class Pairs {
  private static final byte[] ID = Json.bytes("{\"_id\":");
  private static final byte[] CORR = Json.bytes(",\"_corr\":");
  private static final byte[] JWT = Json.bytes(",\"_jwt\":");
  private static final byte[] LEFT = Json.bytes(",\"left\":");
  private static final byte[] RIGHT = Json.bytes(",\"right\":");
  private static final byte[] END = Json.bytes("}");

  private final Splicer splicer = new Splicer();

  /** The first two are members of the message that makes the pair. */
  byte[] of(Members.Member on, Envelope envelope, byte[] left, byte[] right) {
    splicer.add(ID).add(on).add(CORR).add(envelope.corr).add(JWT).add(envelope.jwt);
    return splicer.add(LEFT).add(left).add(RIGHT).add(right).add(END).take();
  }
}
