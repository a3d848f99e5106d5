package template

import (
	"slices"
	"sync"
	"text/template/parse"

	"k8s.io/utils/lru"
)

// rootName names every parsed text, so that one parse serves all the names that the text has.
const rootName = "(root)"

// The functions that parsing adds to a template, through which a run keeps to its limits.
const (
	funcStep    = "_step"
	funcEnter   = "_enter"
	funcLeave   = "_leave"
	funcMeasure = "_measure"
	funcOpen    = "_open"
)

// program is a parsed template. It never changes, so runs share it.
type program struct {
	trees map[string]*parse.Tree
	// calls holds the first use of each function.
	calls map[string]parse.Pos
	// literals are the strings written in the template, which an error may repeat.
	literals map[string]bool
}

const (
	cachedPrograms  = 256
	maxCachedLength = 64 << 10
)

// programs only remembers what compile would return again.
var programs = sync.OnceValue(func() *lru.Cache { return lru.New(cachedPrograms) })

func compileCached(text string) (*program, error) {
	if len(text) > maxCachedLength {
		return compile(text)
	}
	if cached, ok := programs().Get(text); ok {
		return cached.(*program), nil
	}
	p, err := compile(text)
	if err == nil {
		programs().Add(text, p)
	}
	return p, err
}

func compile(text string) (*program, error) {
	if err := checkBlocks(text); err != nil {
		return nil, err
	}
	p := &program{trees: map[string]*parse.Tree{}, calls: map[string]parse.Pos{}, literals: map[string]bool{}}
	tree := parse.New(rootName)
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", p.trees); err != nil {
		return nil, err
	}
	for _, t := range p.trees {
		p.instrumentList(t.Root)
	}
	return p, nil
}

func (p *program) instrumentList(list *parse.ListNode) {
	if list == nil {
		return
	}
	nodes := make([]parse.Node, 0, len(list.Nodes))
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			p.instrumentPipe(n.Pipe)
			if len(n.Pipe.Decl) == 0 {
				n.Pipe.Cmds = append(n.Pipe.Cmds, command(n.Pos, funcMeasure))
			}
		case *parse.IfNode:
			p.instrumentBranch(&n.BranchNode)
		case *parse.WithNode:
			p.instrumentBranch(&n.BranchNode)
		case *parse.RangeNode:
			p.instrumentBranch(&n.BranchNode)
			n.List.Nodes = slices.Insert(n.List.Nodes, 0, action(n.Pos, funcStep))
		case *parse.TemplateNode:
			p.instrumentPipe(n.Pipe)
			nodes = append(nodes, action(n.Pos, funcEnter), n)
			node = action(n.Pos, funcLeave)
		}
		nodes = append(nodes, node)
	}
	list.Nodes = nodes
}

func (p *program) instrumentBranch(branch *parse.BranchNode) {
	p.instrumentPipe(branch.Pipe)
	p.instrumentList(branch.List)
	p.instrumentList(branch.ElseList)
}

func (p *program) instrumentPipe(pipe *parse.PipeNode) {
	if pipe == nil {
		return
	}
	var commands []*parse.CommandNode
	for i, cmd := range pipe.Cmds {
		for _, arg := range cmd.Args {
			p.instrumentArgument(arg)
		}
		for _, function := range preparations(cmd) {
			if i > 0 {
				commands = append(commands, command(cmd.Pos, function))
			}
			for j, arg := range cmd.Args[1:] {
				cmd.Args[j+1] = pipeline(command(arg.Position(), function, arg))
			}
		}
		commands = append(commands, cmd)
	}
	pipe.Cmds = commands
}

// preparations lists what the arguments of a built-in function go through, since it cannot be wrapped.
func preparations(cmd *parse.CommandNode) []string {
	if id, ok := cmd.Args[0].(*parse.IdentifierNode); ok {
		switch id.Ident {
		case "eq", "ne":
			// These print what they cannot compare.
			return []string{funcMeasure, funcOpen}
		case "lt", "le", "gt", "ge", "len":
			return []string{funcOpen}
		}
	}
	return nil
}

func (p *program) instrumentArgument(arg parse.Node) {
	switch n := arg.(type) {
	case *parse.IdentifierNode:
		if first, seen := p.calls[n.Ident]; !seen || n.Pos < first {
			p.calls[n.Ident] = n.Pos
		}
	case *parse.StringNode:
		p.literals[n.Text] = true
	case *parse.PipeNode:
		p.instrumentPipe(n)
	case *parse.ChainNode:
		p.instrumentArgument(n.Node)
	}
}

func command(pos parse.Pos, function string, args ...parse.Node) *parse.CommandNode {
	name := parse.NewIdentifier(function).SetPos(pos)
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: append([]parse.Node{name}, args...)}
}

func pipeline(cmd *parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: cmd.Pos, Cmds: []*parse.CommandNode{cmd}}
}

func action(pos parse.Pos, function string) parse.Node {
	return &parse.ActionNode{NodeType: parse.NodeAction, Pos: pos, Pipe: pipeline(command(pos, function))}
}
