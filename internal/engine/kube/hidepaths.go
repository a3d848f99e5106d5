package kube

import "context"

type hiddenPaths struct{}

// HidePaths keeps the paths of requests out of their spans, for objects whose names may be made from a Secret.
func HidePaths(ctx context.Context) context.Context {
	return context.WithValue(ctx, hiddenPaths{}, true)
}

func hidesPaths(ctx context.Context) bool { return ctx.Value(hiddenPaths{}) != nil }
