// The OpenTelemetry Collector's OTLP receiver, alone. It takes profiles on the two addresses that it
// is given, for HTTP and for gRPC, and prints each request as a line of JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

type keys = map[string]any

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func show(_ context.Context, profiles pprofile.Profiles) error {
	text, err := (&pprofile.JSONMarshaler{}).MarshalProfiles(profiles)
	fmt.Printf("%s\n", text)
	return err
}

func main() {
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(keys{"protocols": keys{
		"http": keys{"endpoint": os.Args[1]},
		"grpc": keys{"endpoint": os.Args[2]},
	}}).Unmarshal(config))
	sink, err := xconsumer.NewProfiles(show)
	check(err)
	server, err := factory.CreateProfiles(context.Background(), receiver.Settings{
		ID:                component.NewID(factory.Type()),
		TelemetrySettings: componenttest.NewNopTelemetrySettings(),
	}, config, sink)
	check(err)
	check(server.Start(context.Background(), componenttest.NewNopHost()))
	fmt.Println("ready")
	select {}
}
