package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tmc/langchaingo/schema"
	"golang.org/x/text/unicode/norm"
)

// An index is a langchaingo retriever that needs no embedding service. A passage's score is the
// sum, over the query words in the passage, of inverse document frequency times word length.
type index struct {
	passages []schema.Document
	postings map[string][]int // maps a word to the indexes of the passages that contain the word
}

func newIndex(passages []schema.Document) index {
	postings := map[string][]int{}
	for i, passage := range passages {
		for _, word := range extractUniqueWords(passage.PageContent) {
			postings[word] = append(postings[word], i)
		}
	}
	return index{passages, postings}
}

// GetRelevantDocuments returns the three passages with the highest scores for query, or fewer if fewer match.
func (x index) GetRelevantDocuments(_ context.Context, query string) ([]schema.Document, error) {
	rankedPassages := slices.Clone(x.passages)
	for _, word := range extractUniqueWords(query) {
		for _, i := range x.postings[word] {
			inverseFrequency := math.Log1p(float64(len(rankedPassages)) / float64(len(x.postings[word])))
			rankedPassages[i].Score += float32(inverseFrequency) * float32(len(word))
		}
	}
	rankedPassages = slices.DeleteFunc(rankedPassages, func(d schema.Document) bool { return d.Score == 0 })
	if len(rankedPassages) == 0 {
		return nil, errors.New("no passage has any word of the question")
	}
	slices.SortStableFunc(rankedPassages, func(a, b schema.Document) int { return cmp.Compare(b.Score, a.Score) })
	return rankedPassages[:min(3, len(rankedPassages))], nil
}

var wordPattern = regexp.MustCompile(`[\pL\pM\pN]+`)

// extractUniqueWords returns the distinct words of text, normalized and lowercased.
func extractUniqueWords(text string) []string {
	words := wordPattern.FindAllString(strings.ToLower(norm.NFKC.String(text)), -1)
	slices.Sort(words)
	return slices.Compact(words)
}
