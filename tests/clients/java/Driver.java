import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The driver for Apache Kafka's Java client. It is compiled against the newest, and also runs on 3.x. */
final class Driver {
    public static void main(String[] args) throws ExecutionException, InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        switch (args[0]) {
            case "produce" -> produce(settings(args[1], args, 3), args[2]);
            case "read" ->
                read(settings(args[1], args, 5), args[2], Integer.parseInt(args[3]), Integer.parseInt(args[4]));
            case "relay" -> relay(args[1], args[2], args[3], args[4], Path.of(args[5]));
            case "rate" -> {
                var bytes = new ByteArraySerializer();
                var producer = new KafkaProducer<>(settings(args[1], args, 5), bytes, bytes);
                Rate.run(producer, args[2], Integer.parseInt(args[3]), args[4].equals("singly"));
            }
            case "share" ->
                Share.run(
                        settings(args[1], args, 6),
                        args[2],
                        args[3],
                        Integer.parseInt(args[4]),
                        args[5].equals("explicit"));
            case "survey" -> Survey.run(settings(args[1], args, 4), args[2], args[3]);
            case "workload" -> new Workload(args[1], args[2]).start();
            case "consume" -> consume();
            default -> throw new IllegalArgumentException("unknown command " + args[0]);
        }
    }

    private static void produce(Map<String, Object> settings, String topic) throws InterruptedException {
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (var sent : input().map(fields -> producer.send(Lines.parse(topic, fields))).toList()) {
                try {
                    Lines.print(Long.toString(sent.get().offset()));
                } catch (ExecutionException failure) {
                    Lines.print("failed " + failure.getCause());
                }
            }
        }
    }

    private static void read(Map<String, Object> settings, String topic, int partitions, int count) {
        settings.put("auto.offset.reset", "none");
        try (var consumer = consumer(settings)) {
            consumer.assign(IntStream.range(0, partitions).mapToObj(i -> new TopicPartition(topic, i)).toList());
            consumer.seekToBeginning(consumer.assignment());
            while (count > 0) {
                var records = consumer.poll(Duration.ofSeconds(1));
                records.forEach(record -> Lines.print(Lines.show(record)));
                count -= records.count();
            }
        }
    }

    private static void relay(String broker, String name, String from, String to, Path halt)
            throws InterruptedException {
        Map<String, Object> reading = Map.of(
                "bootstrap.servers", broker,
                "group.id", name,
                "group.instance.id", name,
                "isolation.level", "read_committed",
                "enable.auto.commit", false,
                "auto.offset.reset", "earliest");
        Map<String, Object> writing = Map.of("bootstrap.servers", broker, "transactional.id", name);
        var producer = new KafkaProducer<>(writing, new ByteArraySerializer(), new ByteArraySerializer());
        Relay.run(consumer(reading), producer, from, to, halt);
    }

    private static void consume() {
        var members = new HashMap<String, Member>();
        input().forEach(words -> {
            if (words[0].equals("join")) {
                var settings = settings(words[2], words, 5);
                settings.put("group.id", words[3]);
                settings.putIfAbsent("auto.offset.reset", "earliest");
                var member = new Member(words[1], consumer(settings), words[4]);
                members.put(words[1], member);
                new Thread(member).start();
            } else {
                members.remove(words[1]).leave();
            }
        });
        members.values().forEach(Member::leave);
    }

    private static KafkaConsumer<byte[], byte[]> consumer(Map<String, Object> settings) {
        return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    private static Map<String, Object> settings(String broker, String[] words, int first) {
        var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", broker));
        for (var setting : List.of(words).subList(first, words.length)) {
            var pair = setting.split("=", 2);
            settings.put(pair[0], pair[1]);
        }
        return settings;
    }

    private static Stream<String[]> input() {
        return new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().map(line -> line.split(" "));
    }
}
