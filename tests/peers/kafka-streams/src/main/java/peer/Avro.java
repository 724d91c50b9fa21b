package peer;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Proxy;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

/**
 * Generic records in Confluent's framing, for one thread. It keeps a reader for each schema, and
 * reuses its decoder, its encoder and their buffers.
 */
final class Avro {
  private static final int PREFIX_BYTES = 5;

  /** The latest schema of the subject, with which records are written. */
  final Schema schema;

  private final Map<Integer, DatumReader<?>> readers = new HashMap<>();
  private final GenericDatumWriter<GenericRecord> writer;
  private final byte[] prefix;
  private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();
  private final BinaryEncoder encoder = EncoderFactory.get().binaryEncoder(bytes, null);
  private BinaryDecoder decoder;

  Avro(String subject) {
    var latest = ask("/subjects/" + subject + "/versions/latest");
    schema = schemaOf(latest);
    writer = new GenericDatumWriter<>(schema);
    prefix = ByteBuffer.allocate(PREFIX_BYTES).putInt(1, latest.get("id").asInt()).array();
  }

  GenericRecord read(byte[] value) {
    if (value[0] != 0) {
      throw new IllegalArgumentException("the value is not framed");
    }
    var reader = readers.computeIfAbsent(ByteBuffer.wrap(value).getInt(1), Avro::readerOf);
    var length = value.length - PREFIX_BYTES;
    decoder = DecoderFactory.get().binaryDecoder(value, PREFIX_BYTES, length, decoder);
    try {
      return (GenericRecord) reader.read(null, decoder);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  byte[] write(GenericRecord record) {
    bytes.reset();
    bytes.writeBytes(prefix);
    try {
      writer.write(record, encoder);
      encoder.flush();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  private static DatumReader<?> readerOf(int id) {
    var data = new GenericData().setFastReaderEnabled(true);
    return data.createDatumReader(schemaOf(ask("/schemas/ids/" + id)));
  }

  private static Schema schemaOf(JsonNode answer) {
    return new Schema.Parser().parse(answer.get("schema").asText());
  }

  private static JsonNode ask(String path) {
    var address = URI.create(System.getProperty("registry") + path);
    try (var body = address.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
      return Json.read(body.readAllBytes());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
