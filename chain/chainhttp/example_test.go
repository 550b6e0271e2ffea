package chainhttp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/chainhttp"
	"github.com/catena/catena/llms/llmtest"
	"github.com/catena/catena/outputparser"
	"github.com/catena/catena/prompt"
)

type Order struct {
	Dish string `json:"dish"`
}

type Recipe struct {
	Steps []string `json:"steps"`
}

var recipeChain = chain.New(
	prompt.Must[Order]("What is the recipe for {dish}?"),
	llmtest.Reply(`{"steps": ["Fry it."]}`),
	outputparser.For[Recipe](),
)

func ExampleHandler() {
	handler := chainhttp.Handler(recipeChain)

	for _, body := range []string{`{"dish": "cod"}`, `{"dish": 7}`} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/recipes", strings.NewReader(body))
		r.Header.Set("Content-Type", "application/json")
		handler.ServeHTTP(w, r)
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 200 {"steps":["Fry it."]}
	// 400 {"error":{"status":400,"code":"invalid_input","message":"the input is not valid","problems":[{"path":"/dish","message":"want a string, got 7"}]}}
}

func ExampleStream() {
	handler := func(w http.ResponseWriter, r *http.Request) {
		order := Order{Dish: r.FormValue("dish")}
		chainhttp.Stream(w, r, chain.Stream(r.Context(), recipeChain, order))
	}

	w := httptest.NewRecorder()
	handler(w, httptest.NewRequest(http.MethodGet, "/recipes?dish=cod", nil))
	fmt.Print(w.Body)
	// Output:
	// id: 1
	//
	// event: step
	// data: {"step":"recipe"}
	//
	// event: patch
	// data: [{"path":[],"set":{"steps":["Fry "]}}]
	//
	// event: patch
	// data: [{"path":["steps",0],"append":"it."}]
	//
	// event: done
	// data: {"value":{"steps":["Fry it."]}}
}
