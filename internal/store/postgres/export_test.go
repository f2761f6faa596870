//go:build cluster

package postgres

var Translate = translate
