import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A member of a share group. */
final class Share {
    static void run(Map<String, Object> settings, String group, String topic, int count, boolean isExplicit) {
        settings.put("group.id", group);
        if (isExplicit) {
            settings.put("share.acknowledgement.mode", "explicit");
            settings.put("share.acquire.mode", "record_limit");
        }
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaShareConsumer<>(settings, bytes, bytes)) {
            consumer.subscribe(List.of(topic));
            var hasRenewed = false;
            while (count > 0) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    // A record whose lock is renewed is polled again.
                    if (isExplicit && !hasRenewed) {
                        consumer.acknowledge(record, AcknowledgeType.RENEW);
                        hasRenewed = true;
                        continue;
                    }
                    var value = new String(record.value(), UTF_8);
                    int deliveries = record.deliveryCount().orElseThrow();
                    Lines.print(value + " " + deliveries);
                    count--;
                    if (isExplicit) {
                        consumer.acknowledge(record, verdict(value, deliveries));
                    }
                }
            }
            consumer.commitSync().values().forEach(failure -> failure.ifPresent(error -> {
                throw error;
            }));
        }
    }

    private static AcknowledgeType verdict(String value, int deliveries) {
        if (value.equals("reject")) {
            return AcknowledgeType.REJECT;
        }
        return value.equals("release") && deliveries == 1 ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT;
    }
}
