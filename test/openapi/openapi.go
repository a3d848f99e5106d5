// Package openapi checks real responses and messages against the documents that a gateway serves.
package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Contract is stricter than the documents: it takes no field that they do not name. It is safe for concurrent use.
type Contract struct {
	documents map[string]any

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

// Fetch reads both documents from a gateway.
func Fetch(client *http.Client, server, token string) (*Contract, error) {
	c := &Contract{documents: map[string]any{}, compiler: jsonschema.NewCompiler()}
	c.compiler.AssertFormat()
	for _, name := range []string{"openapi", "asyncapi"} {
		request, err := http.NewRequest(http.MethodGet, server+"/api/v1/"+name+".json", nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		c.documents[name], err = jsonschema.UnmarshalJSON(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
		for _, each := range c.at(name, "components", "schemas") {
			if schema := each.(map[string]any); schema["properties"] != nil && schema["additionalProperties"] == nil {
				schema["additionalProperties"] = false
			}
		}
		if err := c.compiler.AddResource("contract:///"+name, c.documents[name]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Contract) at(path ...string) map[string]any {
	node := c.documents
	for _, key := range path {
		node, _ = node[key].(map[string]any)
	}
	return node
}

func (c *Contract) validate(value any, path ...string) error {
	pointer := "contract:///" + path[0] + "#"
	for _, key := range path[1:] {
		pointer += "/" + strings.ReplaceAll(key, "/", "~1")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	schema, err := c.compiler.Compile(pointer)
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func (c *Contract) validateJSON(text []byte, path ...string) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return fmt.Errorf("%.200q is not JSON: %w", text, err)
	}
	return c.validate(value, path...)
}

// Has reports whether the document describes a path.
func (c *Contract) Has(path string) bool { return c.at("openapi", "paths", path) != nil }

// Routes lists the paths under /api that can be fetched.
func (c *Contract) Routes() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.at("openapi", "paths"))), func(path string) bool {
		return !strings.HasPrefix(path, "/api/") || c.at("openapi", "paths", path, "get") == nil
	})
}

// Response reads and closes the body, and checks that the operation may answer so.
func (c *Contract) Response(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	code := strconv.Itoa(response.StatusCode)
	responses := []string{"openapi", "paths", response.Request.URL.Path, strings.ToLower(response.Request.Method), "responses"}
	if c.at(responses...)[code] == nil {
		code = code[:1] + "XX"
	}
	path := slices.Concat(responses, []string{code})
	if c.at(path...) == nil {
		return body, fmt.Errorf("the contract has no %s for %s %s: %s", response.Status, response.Request.Method, response.Request.URL.Path, body)
	}
	if shared, refers := c.at(path...)["$ref"].(string); refers {
		path = strings.Split(strings.Replace(shared, "#", "openapi", 1), "/")
	}
	return body, c.validateJSON(body, append(path, "content", response.Header.Get("Content-Type"), "schema")...)
}

// Message checks the subject, the attributes and the data of a CloudEvent in binary mode.
func (c *Contract) Message(m *nats.Msg) error {
	for key := range c.at("asyncapi", "components", "messages") {
		path := []string{"asyncapi", "components", "messages", key}
		if c.at(path...)["name"] != m.Header.Get("ce-type") {
			continue
		}
		address, _ := c.at("asyncapi", "channels", key)["address"].(string)
		if fixed, _, open := strings.Cut(address, "{"); !strings.HasPrefix(m.Subject, "_INBOX.") && m.Subject != address && (!open || !strings.HasPrefix(m.Subject, fixed)) {
			return fmt.Errorf("a message for %s came on %s", address, m.Subject)
		}
		headers := map[string]any{}
		for name := range m.Header {
			headers[name] = m.Header.Get(name)
		}
		return errors.Join(c.validate(headers, append(path, "headers")...), c.validateJSON(m.Data, append(path, "payload")...))
	}
	return fmt.Errorf("the contract has no message of type %q, as came on %s", m.Header.Get("ce-type"), m.Subject)
}
