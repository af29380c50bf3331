package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

type flooder interface {
	flood(broker, topic string)
}

func noise() []byte {
	value := make([]byte, 1024)
	must(rand.Read(value))
	return value
}

func (ibmSarama) flood(broker, topic string) {
	producer, value := must(sarama.NewAsyncProducer([]string{broker}, nil)), sarama.ByteEncoder(noise())
	go func() { check(<-producer.Errors()) }()
	for {
		producer.Input() <- &sarama.ProducerMessage{Topic: topic, Value: value}
	}
}

func (kafkaGo) flood(broker, topic string) {
	writer, messages := &kafka.Writer{Addr: kafka.TCP(broker), Topic: topic}, make([]kafka.Message, 100)
	for index := range messages {
		messages[index].Value = noise()
	}
	for {
		check(writer.WriteMessages(context.Background(), messages...))
	}
}

func (f franz) rate(broker, topic string, seconds int, singly bool, settings []string) {
	client := f.connect(broker, settings)
	var acknowledged atomic.Int64
	count := func(_ *kgo.Record, err error) {
		check(err)
		acknowledged.Add(1)
	}
	go func() {
		for {
			message := &kgo.Record{Topic: topic, Value: noise()}
			if singly {
				count(client.ProduceSync(context.Background(), message).First())
			} else {
				client.Produce(context.Background(), message, count)
			}
		}
	}()
	for acknowledged.Load() == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(time.Second)
	before := acknowledged.Load()
	time.Sleep(time.Duration(seconds) * time.Second)
	fmt.Println(acknowledged.Load() - before)
}
