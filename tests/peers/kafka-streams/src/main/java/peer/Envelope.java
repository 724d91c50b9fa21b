package peer;

/** The members that a tuned program reads for its telemetry. */
final class Envelope {
  final Members.Member corr;
  final Members.Member jwt;
  private final Members claims = new Members();
  private final Members.Member subject = claims.want("sub");

  Envelope(Members message) {
    corr = message.want("_corr");
    jwt = message.want("_jwt");
  }

  /** It is null if the message has none. The token is parsed only now. */
  String user() {
    if (!jwt.isPresent()) {
      return null;
    }
    jwt.readInto(claims);
    return subject.isPresent() ? subject.text() : null;
  }
}
