package bus

// Handle passes the body of a message to a function.
func Handle[T any](m Message, handle func(*T) error) error {
	body, err := Decode[T](m)
	if err != nil {
		return err
	}
	return handle(body)
}
