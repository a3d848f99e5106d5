package kube

import "context"

type discreet struct{}

// Discreet keeps the paths of requests out of their spans, for objects whose names may be made from a Secret.
func Discreet(ctx context.Context) context.Context { return context.WithValue(ctx, discreet{}, true) }

func isDiscreet(ctx context.Context) bool { return ctx.Value(discreet{}) != nil }
