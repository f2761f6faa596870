package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// commandFeatures lists the commands and flags of the built programs.
func commandFeatures() ([]string, error) {
	bin, err := os.MkdirTemp("", "compat")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(bin)
	if _, err := output("go", "build", "-ldflags=-s", "-o", bin, "./cmd/..."); err != nil {
		return nil, err
	}
	programs, err := os.ReadDir(bin)
	if err != nil {
		return nil, err
	}
	var features []string
	var commands [][]string
	for _, program := range programs {
		commands = append(commands, []string{strings.TrimSuffix(program.Name(), ".exe")})
	}
	for i := 0; i < len(commands); i++ {
		command := commands[i]
		help, err := output(filepath.Join(bin, command[0]), slices.Concat(command[1:], []string{"--help"})...)
		if err != nil {
			return nil, err
		}
		name := strings.Join(command, " ")
		features = append(features, name)
		subcommands, flags := readHelp(help)
		for _, flag := range flags {
			features = append(features, name+" "+flag)
		}
		for _, subcommand := range subcommands {
			commands = append(commands, slices.Concat(command, []string{subcommand}))
		}
	}
	return features, nil
}

var (
	commandSection = regexp.MustCompile(`(?m)^.*Commands:\n((?:  .*\n)+)`)
	flagLine       = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

// readHelp reads cobra's help. A flag that needs a value ends in "=".
func readHelp(help string) (subcommands, flags []string) {
	for _, section := range commandSection.FindAllStringSubmatch(help, -1) {
		for line := range strings.Lines(section[1]) {
			subcommands = append(subcommands, strings.Fields(line)[0])
		}
	}
	_, flagSections, _ := strings.Cut(help, "Flags:\n")
	for _, match := range flagLine.FindAllStringSubmatch(flagSections, -1) {
		short, long := match[1], match[2]
		if match[3] != "" {
			long += "="
		}
		flags = append(flags, long)
		if short != "" {
			flags = append(flags, short+" is "+long)
		}
	}
	return subcommands, flags
}
