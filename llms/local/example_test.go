package local_test

import (
	"context"
	"fmt"
	"log"

	"github.com/catena/catena/llms"
	"github.com/catena/catena/llms/local"
)

func ExampleNew() {
	model := local.New(local.Default)
	defer model.Close()

	resp, err := model.Invoke(context.Background(), llms.Prompt("Name a fish."))
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(resp.Text())
}
