package main

// variantFactories maps a schema name to its output types for Catena and langchaingo. The two types
// differ only in struct tags: langchaingo has no enums or optional fields, so describe tags state
// those constraints. Type names are sent to the model, so renaming a type changes the scores.
var variantFactories = map[string]variantFactory{
	"person":   newVariants[person, person],
	"product":  newVariants[product, product],
	"book":     newVariants[book, book],
	"customer": newVariants[customer, customer],
	"match":    newVariants[match, match],
	"driver":   newVariants[driver, driver],
	"meeting":  newVariants[meeting, meeting],
	"order":    newVariants[order, order],
	"results":  newVariants[results, results],
	"review":   newVariants[review, peerReview],
	"ticket":   newVariants[ticket, peerTicket],
	"weather":  newVariants[weather, peerWeather],
	"contact":  newVariants[contact, peerContact],
	"worker":   newVariants[worker, peerWorker],
	"booking":  newVariants[booking, peerBooking],
	"resident": newVariants[person, person],
	"viaje":    newVariants[viaje, viaje],
	"firm":     newVariants[firm, firm],
}

type person struct {
	Name string `json:"name"`
	Age  int    `json:"age"`
	City string `json:"city"`
}

type product struct {
	Product string  `json:"product"`
	Price   float64 `json:"price"`
	InStock bool    `json:"in_stock"`
}

type book struct {
	Title  string `json:"title"`
	Author string `json:"author"`
	Year   int    `json:"year"`
}

type customer struct {
	Name    string `json:"name"`
	Address struct {
		Street string `json:"street"`
		City   string `json:"city"`
	} `json:"address"`
}

type match struct {
	Winner side `json:"winner"`
	Loser  side `json:"loser"`
}

type side struct {
	Team  string `json:"team"`
	Goals int    `json:"goals"`
}

type driver struct {
	Owner string `json:"owner"`
	Car   struct {
		Make  string `json:"make"`
		Color string `json:"color"`
		Year  int    `json:"year"`
	} `json:"car"`
}

type meeting struct {
	Day       string   `json:"day"`
	Attendees []string `json:"attendees"`
}

type order struct {
	Items []struct {
		Name     string `json:"name"`
		Quantity int    `json:"quantity"`
	} `json:"items"`
}

type results struct {
	Student string `json:"student"`
	Scores  []int  `json:"scores"`
}

type review struct {
	Product   string `json:"product"`
	Sentiment string `json:"sentiment" jsonschema:"enum=positive,enum=negative,enum=neutral"`
}

type peerReview struct {
	Product   string `json:"product"`
	Sentiment string `json:"sentiment" describe:"one of positive, negative, neutral"`
}

type ticket struct {
	Team     string `json:"team" jsonschema:"enum=billing,enum=shipping,enum=technical"`
	Priority string `json:"priority" jsonschema:"enum=low,enum=medium,enum=high"`
}

type peerTicket struct {
	Team     string `json:"team" describe:"one of billing, shipping, technical"`
	Priority string `json:"priority" describe:"one of low, medium, high"`
}

type weather struct {
	City string `json:"city"`
	Sky  string `json:"sky" jsonschema:"enum=sunny,enum=cloudy,enum=rainy,enum=snowy"`
}

type peerWeather struct {
	City string `json:"city"`
	Sky  string `json:"sky" describe:"one of sunny, cloudy, rainy, snowy"`
}

type contact struct {
	Name  string `json:"name"`
	Email string `json:"email,omitempty"`
	Phone string `json:"phone,omitempty"`
}

type peerContact struct {
	Name  string `json:"name"`
	Email string `json:"email" describe:"optional"`
	Phone string `json:"phone" describe:"optional"`
}

type worker struct {
	Name     string `json:"name"`
	Employer string `json:"employer,omitempty"`
	Age      int    `json:"age,omitempty"`
}

type peerWorker struct {
	Name     string `json:"name"`
	Employer string `json:"employer" describe:"optional"`
	Age      int    `json:"age" describe:"optional"`
}

type booking struct {
	Guest  string `json:"guest"`
	Nights int    `json:"nights,omitempty"`
	Room   int    `json:"room,omitempty"`
}

type peerBooking struct {
	Guest  string `json:"guest"`
	Nights int    `json:"nights" describe:"optional"`
	Room   int    `json:"room" describe:"optional"`
}

type viaje struct {
	Origen  string `json:"origen"`
	Destino string `json:"destino"`
	Precio  int    `json:"precio"`
}

type firm struct {
	Company   string `json:"company"`
	City      string `json:"city"`
	Employees int    `json:"employees"`
}
