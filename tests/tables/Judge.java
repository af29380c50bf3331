import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.time.temporal.ChronoUnit;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.ExpressionParser;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.util.ByteBuffers;

/** Answers each line of JSON with the rows that Iceberg's own library reads, and the number of files that it plans. */
public class Judge {
    public static void main(String[] arguments) throws Exception {
        var json = new ObjectMapper();
        var questions = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var catalog = new RESTCatalog()) {
            catalog.setConf(new Configuration());
            catalog.initialize("virga", Map.of("uri", arguments[0], "io-impl", "org.apache.iceberg.hadoop.HadoopFileIO"));
            for (String line; (line = questions.readLine()) != null; ) {
                System.out.write(json.writeValueAsBytes(answer(catalog, json.readTree(line))));
                System.out.println();
            }
        }
    }

    static Map<String, Object> answer(RESTCatalog catalog, JsonNode question) throws Exception {
        var name = TableIdentifier.of("virga", question.get("table").asText());
        if (!catalog.listTables(Namespace.of("virga")).contains(name)) {
            throw new AssertionError(name + " is not listed");
        }
        Table table = catalog.loadTable(name);
        Expression filter = question.hasNonNull("filter")
                ? ExpressionParser.fromJson(question.get("filter").toString(), table.schema())
                : Expressions.alwaysTrue();
        var reader = IcebergGenerics.read(table).where(filter);
        TableScan scan = table.newScan().filter(filter);
        if (question.hasNonNull("snapshot")) {
            reader = reader.useSnapshot(question.get("snapshot").asLong());
            scan = scan.useSnapshot(question.get("snapshot").asLong());
        }
        var rows = new ArrayList<Object>();
        var files = new HashSet<String>();
        try (var records = reader.build(); var tasks = scan.planFiles()) {
            records.forEach(record -> rows.add(plain(record)));
            for (FileScanTask task : tasks) {
                files.add(task.file().location());
            }
        }
        // The metadata table is found through the catalog's 404, and reads every manifest of every snapshot.
        catalog.loadTable(TableIdentifier.of("virga", name.name(), "all_entries")).newScan().planFiles().close();
        return Map.of("rows", rows, "files", files.size());
    }

    /** As `plain` in readers.py. */
    static Object plain(Object value) {
        var members = new LinkedHashMap<String, Object>();
        if (value instanceof Record record) {
            record.struct().fields().forEach(it -> members.put(it.name(), plain(record.getField(it.name()))));
        } else if (value instanceof Map<?, ?> map) {
            map.forEach((key, item) -> members.put(plain(key).toString(), plain(item)));
        } else {
            return value instanceof List<?> list ? list.stream().map(Judge::plain).toList() : scalar(value);
        }
        members.values().removeIf(Objects::isNull);
        return members;
    }

    static Object scalar(Object value) {
        if (value instanceof ByteBuffer bytes) return HexFormat.of().formatHex(ByteBuffers.toByteArray(bytes));
        if (value instanceof BigDecimal decimal) return decimal.toPlainString();
        if (value instanceof UUID) return value.toString();
        if (value instanceof Float real) return real.doubleValue();
        if (value instanceof LocalDate date) return "day " + date.toEpochDay();
        if (value instanceof LocalTime time) return "time " + time.toNanoOfDay() / 1000;
        if (value instanceof LocalDateTime time) return "local " + micros(time.toInstant(ZoneOffset.UTC));
        if (value instanceof OffsetDateTime time) return "utc " + micros(time.toInstant());
        return value;
    }

    static long micros(Instant instant) {
        return ChronoUnit.MICROS.between(Instant.EPOCH, instant);
    }
}
