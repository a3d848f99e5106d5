package signin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

const emailClaim = "email"

// Claims are what a provider says of somebody, as text. A claim inside another is named with a dot, as in realm_access.roles.
type Claims struct {
	values map[string][]string
	// unverifiedEmail says that the token had an email, which was left out.
	unverifiedEmail bool
}

// UnmarshalJSON reads a token's payload. It leaves out an email that the provider does not call verified.
func (c *Claims) UnmarshalJSON(payload []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	var all map[string]any
	if err := decoder.Decode(&all); err != nil {
		return err
	}
	*c = Claims{values: map[string][]string{}}
	for name, value := range all {
		c.add(name, value)
	}
	if c.values[emailClaim] != nil && !slices.Equal(c.values["email_verified"], []string{"true"}) {
		c.unverifiedEmail = true
		delete(c.values, emailClaim)
	}
	return nil
}

func (c *Claims) add(name string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, inner := range value {
			c.add(name+"."+key, inner)
		}
	case []any:
		for _, item := range value {
			c.add(name, item)
		}
	default:
		c.values[name] = append(c.values[name], fmt.Sprint(value))
	}
}

// one returns "" unless the claim has just one value.
func (c *Claims) one(name string) string {
	if values := c.values[name]; len(values) == 1 {
		return values[0]
	}
	return ""
}

func (c *Claims) emailNote() string {
	if c.unverifiedEmail {
		return "; the provider has not verified the email, so that does not count"
	}
	return ""
}
