// The drivers for franz-go, sarama and kafka-go. The first argument names the client.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
)

type driver interface {
	// produce gives, for each record, a channel that carries its outcome.
	produce(broker, topic string, settings []string, records iter.Seq[record]) []<-chan string
	// consume runs a member until the context ends.
	consume(ctx context.Context, m member)
}

type member struct {
	name, broker, group, topic string
	settings                   []string
}

func (m member) report(topic string, r record) {
	fmt.Println(m.name, "record", topic, r)
}

func main() {
	client := map[string]driver{"franz-go": franz{}, "sarama": ibmSarama{}, "kafka-go": kafkaGo{}}[os.Args[1]]
	switch command, words := os.Args[2], os.Args[3:]; command {
	case "produce":
		for _, sent := range client.produce(words[0], words[1], words[2:], records) {
			fmt.Println(<-sent)
		}
	case "read":
		client.(franz).read(words[0], words[1], must(strconv.Atoi(words[2])), must(strconv.Atoi(words[3])), words[4:])
	case "relay":
		client.(franz).relay(words[0], words[1], words[2], words[3], words[4])
	case "rate":
		client.(franz).rate(words[0], words[1], must(strconv.Atoi(words[2])), words[3] == "singly", words[4:])
	case "share":
		client.(franz).share(words[0], words[1], words[2], must(strconv.Atoi(words[3])), words[4] == "explicit")
	case "flood":
		client.(flooder).flood(words[0], words[1])
	case "survey":
		client.(ibmSarama).survey(words[0], words[1], words[2])
	case "consume":
		consume(client)
	default:
		log.Fatal("unknown command ", command)
	}
}

func consume(client driver) {
	var running sync.WaitGroup
	everyone, dismiss := context.WithCancel(context.Background())
	leave := map[string]context.CancelFunc{}
	for words := range input {
		name := words[1]
		if words[0] == "leave" {
			leave[name]()
			continue
		}
		ctx, cancel := context.WithCancel(everyone)
		leave[name] = cancel
		running.Go(func() {
			client.consume(ctx, member{name, words[2], words[3], words[4], words[5:]})
			fmt.Println(name, "left")
		})
	}
	dismiss()
	running.Wait()
}

func input(yield func([]string) bool) {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<28)
	for lines.Scan() && yield(strings.Fields(lines.Text())) {
	}
	check(lines.Err())
}

func outcome(offset int64, err error) string {
	if err != nil {
		return fmt.Sprintf("failed %q", err)
	}
	return fmt.Sprint(offset)
}

// configure sets fields of a client's config from settings such as Producer.Idempotent=true.
func configure(config any, settings []string) {
	for _, setting := range settings {
		path, value, _ := strings.Cut(setting, "=")
		document := `{"` + strings.ReplaceAll(path, ".", `":{"`) + `":` + value
		decoder := json.NewDecoder(strings.NewReader(document + strings.Repeat("}", strings.Count(path, ".")+1)))
		decoder.DisallowUnknownFields()
		check(decoder.Decode(config))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
