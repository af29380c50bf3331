import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Small applications whose clients have default settings. One JVM runs them all, so that it is equally warm for each
 * broker.
 *
 * <p>Each line of input is {@code APPLICATION BROKER TOPIC WARM_UP AMOUNT}, and is answered with a line of JSON. The
 * last two are seconds, except that a burst's amount is in records.
 */
final class Untuned {
    private static final int RECORD_SIZE = 1024;
    private static final Values VALUES = new Values(RECORD_SIZE);
    private static final Callback CHECK = (place, error) -> {
        if (error != null) {
            SteadyLoad.fail(error);
        }
    };

    private final Map<String, Object> settings;
    private final String topic;
    private final KafkaProducer<byte[], byte[]> producer;
    private final Latencies latencies = new Latencies();
    /** What is due between these two moments is measured. */
    private final long from;
    private final long until;

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> SteadyLoad.fail(error));
        for (var input = new Scanner(System.in); input.hasNext(); ) {
            var words = input.nextLine().split(" ");
            long amount = Long.parseLong(words[4]);
            var it = new Untuned(words[1], words[2], Long.parseLong(words[3]), amount);
            var result =
                    switch (words[0]) {
                        case "one-at-a-time" -> it.oneAtATime();
                        case "request-and-reply" -> it.requestAndReply();
                        case "hot-key" -> it.steady(1000, true);
                        case "light" -> it.steady(200, false);
                        case "flood" -> it.flood();
                        case "burst" -> it.burst(amount);
                        default -> throw new IllegalArgumentException("unknown application " + words[0]);
                    };
            it.producer.close(Duration.ZERO);
            System.out.println(new ObjectMapper().writeValueAsString(result));
        }
        Runtime.getRuntime().halt(0);
    }

    private Untuned(String broker, String topic, long warmUp, long seconds) throws Exception {
        this.topic = topic;
        settings = Map.of("bootstrap.servers", broker);
        producer = producer();
        // Connecting, and getting a producer id, are not measured.
        producer.send(record(topic, 0)).get();
        from = System.nanoTime() + TimeUnit.SECONDS.toNanos(warmUp);
        until = from + TimeUnit.SECONDS.toNanos(seconds);
    }

    private Map<String, Double> oneAtATime() throws Exception {
        for (long due; (due = System.nanoTime()) < until; note(due)) {
            producer.send(record(topic, due)).get();
        }
        return latencies.percentiles();
    }

    /** A server copies each request to the topic of replies, where the caller waits for it. */
    private Map<String, Double> requestAndReply() throws Exception {
        var isOver = new AtomicBoolean();
        var requests = consumerAtTheEnd(topic);
        var server = new Thread(() -> {
            try (requests; var answers = producer()) {
                while (!isOver.get()) {
                    for (var request : requests.poll(Duration.ofMillis(200))) {
                        answers.send(new ProducerRecord<>(topic + "-replies", request.value()), CHECK);
                    }
                }
            }
        });
        server.start();
        try (var replies = consumerAtTheEnd(topic + "-replies")) {
            for (long due; (due = System.nanoTime()) < until; note(due)) {
                producer.send(record(topic, due), CHECK);
                var reply = replies.poll(Duration.ofSeconds(30));
                if (reply.count() != 1 || !VALUES.matches(number(due), reply.iterator().next().value())) {
                    throw new AssertionError("a request did not get its reply");
                }
            }
        }
        isOver.set(true);
        server.join();
        return latencies.percentiles();
    }

    /** Latency counts from when a record was due. With keys, every second record has the same one. */
    private Map<String, Double> steady(int perSecond, boolean isKeyed) {
        long number = 0;
        for (long next = System.nanoTime(); next < until; next += 1_000_000_000 / perSecond, number++) {
            long due = next;
            while (System.nanoTime() < due) {
                LockSupport.parkNanos(due - System.nanoTime());
            }
            var key = isKeyed ? Long.toString(number % 2 * number).getBytes() : null;
            producer.send(new ProducerRecord<>(topic, key, VALUES.of(number)), (place, error) -> {
                CHECK.onCompletion(place, error);
                note(due);
            });
        }
        producer.flush();
        return latencies.percentiles();
    }

    /** What is still in the producer's buffer at the end is dropped. */
    private Map<String, Double> flood() {
        var acknowledged = new AtomicLong();
        for (long number = 0; System.nanoTime() < until; number++) {
            producer.send(record(topic, number), (place, error) -> {
                long now = System.nanoTime();
                if (from <= now && now < until) {
                    CHECK.onCompletion(place, error);
                    acknowledged.incrementAndGet();
                }
            });
        }
        return Map.of("MiB/s", acknowledged.get() * RECORD_SIZE / 1048576.0 / ((until - from) / 1e9));
    }

    private Map<String, Double> burst(long records) {
        long began = System.nanoTime();
        for (long number = 0; number < records; number++) {
            producer.send(record(topic, number), CHECK);
        }
        producer.flush();
        return Map.of("seconds", (System.nanoTime() - began) / 1e9);
    }

    private void note(long due) {
        if (due >= from) {
            latencies.add(System.nanoTime() - due);
        }
    }

    private static long number(long any) {
        return any & Integer.MAX_VALUE;
    }

    private static ProducerRecord<byte[], byte[]> record(String topic, long any) {
        return new ProducerRecord<>(topic, VALUES.of(number(any)));
    }

    private KafkaProducer<byte[], byte[]> producer() {
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    private KafkaConsumer<byte[], byte[]> consumerAtTheEnd(String name) {
        var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        var partition = new TopicPartition(name, 0);
        consumer.assign(List.of(partition));
        consumer.position(partition);
        return consumer;
    }
}
