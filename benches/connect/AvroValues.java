import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.storage.Converter;

/** The least that an Avro converter must do, for one flat schema of longs and strings. Confluent's does more. */
public final class AvroValues implements Converter {
    private static final int FRAME_BYTES = 5;

    private GenericDatumReader<GenericRecord> reader;
    private Schema schema;
    private BinaryDecoder decoder;
    private GenericRecord record;

    public AvroValues() {}

    @Override
    public void configure(Map<String, ?> configs, boolean isKey) {
        var avro = new org.apache.avro.Schema.Parser().parse((String) configs.get("schema"));
        reader = new GenericDatumReader<>(avro);
        var builder = SchemaBuilder.struct();
        for (var field : avro.getFields()) {
            boolean isLong = field.schema().getType() == org.apache.avro.Schema.Type.LONG;
            builder.field(field.name(), isLong ? Schema.INT64_SCHEMA : Schema.STRING_SCHEMA);
        }
        schema = builder.build();
    }

    @Override
    public SchemaAndValue toConnectData(String topic, byte[] value) {
        decoder = DecoderFactory.get().binaryDecoder(value, FRAME_BYTES, value.length - FRAME_BYTES, decoder);
        try {
            record = reader.read(record, decoder);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        var struct = new Struct(schema);
        for (var field : schema.fields()) {
            Object cell = record.get(field.index());
            struct.put(field, cell instanceof CharSequence ? cell.toString() : cell);
        }
        return new SchemaAndValue(schema, struct);
    }

    @Override
    public byte[] fromConnectData(String topic, Schema ignored, Object value) {
        throw new UnsupportedOperationException("only for sinks");
    }
}
