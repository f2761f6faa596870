// Command hello is a Go program that only prints.
package main

import "fmt"

func main() { fmt.Println("hello") }
