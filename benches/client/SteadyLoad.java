import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Writes at a fixed rate while readers follow, and fails if any record is lost, repeated, misplaced or changed.
 *
 * <p>Its argument is a {@link Plan} in JSON. Each line of input is a number of records to run as one phase, and is
 * answered with a line of JSON once all of them are acknowledged and read.
 */
final class SteadyLoad {
    /** Kafka refuses to create 10,000 in one request. */
    private static final int PARTITIONS_AT_ONCE = 5000;

    private final Plan plan;
    private final Values values;
    private final KafkaProducer<byte[], byte[]> producer;
    private volatile Phase phase;
    private long written;

    /** Latency counts from when a record was due, so a stalled producer cannot hide the stall. */
    private record Phase(
            long first, long start, double nanosPerRecord, Latencies produce, Latencies endToEnd, Latencies remote) {
        long lateness(long number) {
            return System.nanoTime() - start - (long) ((number - first) * nanosPerRecord);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        var json = new ObjectMapper();
        var load = new SteadyLoad(json.readValue(args[0], Plan.class));
        for (var input = new Scanner(System.in); input.hasNextLong(); ) {
            System.out.println(json.writeValueAsString(load.run(input.nextLong())));
        }
        Runtime.getRuntime().halt(0);
    }

    static void fail(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private SteadyLoad(Plan plan) throws Exception {
        this.plan = plan;
        values = new Values(plan.recordSize());
        try (var admin = Admin.create(plan.connect(Map.of()))) {
            int count = Math.min(plan.partitions(), PARTITIONS_AT_ONCE);
            var topic = new NewTopic(Plan.TOPIC, count, plan.replicas()).configs(plan.topic());
            admin.createTopics(List.of(topic)).all().get();
            while (count < plan.partitions()) {
                count = Math.min(plan.partitions(), count + PARTITIONS_AT_ONCE);
                admin.createPartitions(Map.of(Plan.TOPIC, NewPartitions.increaseTo(count))).all().get();
            }
        }
        // Finding the start of every partition also shows that each is ready to be written to.
        try (var consumer = consumer(false)) {
            consumer.assignment().forEach(consumer::position);
        }
        var serializer = new ByteArraySerializer();
        producer = new KafkaProducer<>(plan.connect(plan.producer()), serializer, serializer);
        for (int reader = 0; reader < plan.readers() + plan.remoteReaders(); reader++) {
            boolean isRemote = reader >= plan.readers();
            new Thread(() -> read(isRemote)).start();
        }
    }

    private Map<String, Object> run(long records) throws Exception {
        var produce = new Latencies();
        var endToEnd = new Latencies();
        var remote = new Latencies();
        phase = new Phase(written, System.nanoTime(), 1e9 / plan.recordsPerSecond(), produce, endToEnd, remote);
        for (long end = written + records; written < end; written++) {
            while (phase.lateness(written) < 0) {
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
            }
            write(written);
        }
        produce.await(records);
        double seconds = (System.nanoTime() - phase.start()) / 1e9;
        endToEnd.await(records * plan.readers());
        remote.await(records * plan.remoteReaders());

        var latencies = new LinkedHashMap<>(Map.of("produce", produce.percentiles()));
        if (plan.readers() > 0) {
            latencies.put("end to end", endToEnd.percentiles());
        }
        if (plan.remoteReaders() > 0) {
            latencies.put("to another zone", remote.percentiles());
        }
        return Map.of("records", records, "seconds", seconds, "latencies", latencies);
    }

    private void write(long number) {
        var record = new ProducerRecord<byte[], byte[]>(Plan.TOPIC, plan.partitionOf(number), null, values.of(number));
        producer.send(record, (place, error) -> {
            if (error != null) {
                fail(error);
            } else if (plan.numberAt(place.partition(), place.offset()) != number) {
                fail(new AssertionError("record " + number + " was acknowledged at " + place));
            }
            phase.produce().add(phase.lateness(number));
        });
    }

    private void read(boolean isRemote) {
        var next = new long[plan.partitions()];
        var consumer = consumer(isRemote);
        while (true) {
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                long number = plan.numberAt(record.partition(), record.offset());
                if (record.offset() != next[record.partition()]++ || !values.matches(number, record.value())) {
                    throw new AssertionError("read a wrong record: " + record);
                }
                (isRemote ? phase.remote() : phase.endToEnd()).add(phase.lateness(number));
            }
        }
    }

    private KafkaConsumer<byte[], byte[]> consumer(boolean isRemote) {
        var settings = plan.connect(plan.consumer());
        if (isRemote) {
            settings.put("client.id", "virga_az=remote");
        }
        var deserializer = new ByteArrayDeserializer();
        var consumer = new KafkaConsumer<>(settings, deserializer, deserializer);
        var partitions = IntStream.range(0, plan.partitions()).mapToObj(index -> new TopicPartition(Plan.TOPIC, index));
        consumer.assign(partitions.toList());
        consumer.seekToBeginning(consumer.assignment());
        return consumer;
    }
}
