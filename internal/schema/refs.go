package schema

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/catena/catena/internal/jsontree"
)

// listSubschemas returns the subschemas of keyword k. An unknown keyword, such as
// OpenAPI's "components", may contain subschemas too.
func listSubschemas(k *jsontree.Value) (schemas []*jsontree.Value) {
	switch k.Key {
	case "enum", "const", "default", "examples", "example", "dependentRequired":
		return nil
	case "properties", "patternProperties", "dependencies", "dependentSchemas", "$defs", "definitions", "schemas":
	default:
		if k.Kind == jsontree.Object {
			return []*jsontree.Value{k}
		}
	}
	for i := range k.Items {
		if k.Items[i].Kind == jsontree.Object {
			schemas = append(schemas, &k.Items[i])
		}
	}
	return schemas
}

// A refIndex resolves the references in one document. An $id only identifies a
// subschema; external resources are never loaded.
type refIndex struct {
	draftVersion int                                            // 4, 6 or 7; 0 for later drafts
	schemasByURL map[string]*jsontree.Value                     // keyed by $id, optionally with an anchor
	baseURLs     map[*jsontree.Value]*url.URL                   // base URL of each $ref
	members      map[*jsontree.Value]map[string]*jsontree.Value // member lookup cache for JSON Pointers
}

var defaultBaseURL = &url.URL{Scheme: "catena", Host: "schema", Path: "/"}

func newRefIndex(root *jsontree.Value) (*refIndex, error) {
	x := &refIndex{
		schemasByURL: map[string]*jsontree.Value{defaultBaseURL.String(): root},
		baseURLs:     map[*jsontree.Value]*url.URL{}, members: map[*jsontree.Value]map[string]*jsontree.Value{},
	}
	if metaSchema := root.Get("$schema"); metaSchema != nil {
		if _, draft, ok := strings.Cut(metaSchema.Text, "json-schema.org/draft-0"); ok {
			if x.draftVersion, _ = strconv.Atoi(draft[:min(1, len(draft))]); x.draftVersion < 4 {
				return nil, errors.New("JSON Schema drafts before 4 are not supported")
			}
		}
	}
	return x, x.addSchema(root, defaultBaseURL, 0)
}

func (x *refIndex) addSchema(v *jsontree.Value, base *url.URL, depth int) error {
	if depth > maxNestingDepth {
		return fmt.Errorf("the schema is nested more than %d levels deep", maxNestingDepth)
	}
	id := v.Get("$id")
	if x.draftVersion == 4 {
		id = v.Get("id")
	}
	if id != nil && id.Kind == jsontree.String {
		u, err := base.Parse(id.Text)
		if err != nil {
			return fmt.Errorf("the schema's $id: %w", err)
		}
		x.schemasByURL[u.String()] = cmp.Or(x.schemasByURL[u.String()], v)
		base = replaceFragment(u, "")
	}
	for i := range v.Items {
		switch k := &v.Items[i]; {
		case k.Kind == jsontree.String && k.Key == "$ref":
			x.baseURLs[k] = base
		case k.Kind == jsontree.String && (k.Key == "$anchor" || k.Key == "$dynamicAnchor"):
			x.schemasByURL[replaceFragment(base, k.Text).String()] = v
		default:
			for _, subschema := range listSubschemas(k) {
				if err := x.addSchema(subschema, base, depth+1); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func replaceFragment(u *url.URL, fragment string) *url.URL {
	clone := *u
	clone.Fragment, clone.RawFragment = fragment, ""
	return &clone
}

// locateResource returns the absolute URL of the $ref keyword k and the schema against which the URL's
// fragment is resolved. The returned schema is nil if the URL is outside the document.
func (x *refIndex) locateResource(k *jsontree.Value) (*url.URL, *jsontree.Value) {
	u, err := cmp.Or(x.baseURLs[k], defaultBaseURL).Parse(k.Text)
	if err != nil {
		return nil, nil
	}
	if k.Text == "#" || k.Text == "" {
		u.Fragment = ""
	}
	return u, x.schemasByURL[replaceFragment(u, "").String()]
}

// resolveRef returns the target of the $ref keyword k and a name for the target.
func (x *refIndex) resolveRef(k *jsontree.Value) (target *jsontree.Value, name string, err error) {
	u, target := x.locateResource(k)
	switch {
	case u == nil:
	case target == nil:
		return nil, "", fmt.Errorf("the $ref %q points outside the document, and is never followed: move that schema to $defs", k.Text)
	case jsontext.Pointer(u.Fragment).IsValid():
		for name = range jsontext.Pointer(u.Fragment).Tokens() {
			target = x.findMember(target, name)
		}
	default:
		target, name = x.schemasByURL[u.String()], u.Fragment
	}
	if target == nil {
		return nil, "", fmt.Errorf("the $ref %q has no target in the document", k.Text)
	}
	return target, name, nil
}

func (x *refIndex) findMember(v *jsontree.Value, token string) *jsontree.Value {
	if v == nil {
		return nil
	}
	if x.members[v] == nil {
		x.members[v] = make(map[string]*jsontree.Value, len(v.Items))
		for i := range v.Items {
			key := v.Items[i].Key
			if v.Kind == jsontree.Array {
				key = strconv.Itoa(i)
			}
			x.members[v][key] = &v.Items[i]
		}
	}
	return x.members[v][token]
}
