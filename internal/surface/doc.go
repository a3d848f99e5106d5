// Package surface has only a test, which keeps the exported Go names that others may import from changing unnoticed.
package surface
