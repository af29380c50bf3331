package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (f franz) share(broker, group, topic string, count int, isExplicit bool) {
	client := f.connect(broker, nil, kgo.ShareGroup(group), kgo.ConsumeTopics(topic))
	defer client.Close()
	for count > 0 {
		fetches := client.PollFetches(context.Background())
		check(fetches.Err())
		for _, r := range fetches.Records() {
			value := string(r.Value)
			fmt.Println(value, r.DeliveryCount())
			count--
			switch {
			case isExplicit && value == "reject":
				r.Ack(kgo.AckReject)
			case isExplicit && value == "release" && r.DeliveryCount() == 1:
				r.Ack(kgo.AckRelease)
			case isExplicit:
				r.Ack(kgo.AckAccept)
			}
		}
	}
	// Polling again would accept the last records. Closing would release them.
	client.MarkAcks(kgo.AckAccept)
	check(client.FlushAcks(context.Background()))
}
