package script

import (
	"reflect"

	lua "github.com/yuin/gopher-lua"
)

// bind makes a Go function callable from Lua. An error as its last result comes out as nil and a message, and its
// variadic arguments may also be given as one list.
func bind(name string, function any) lua.LGFunction {
	target := reflect.ValueOf(function)
	return func(l *lua.LState) int {
		out := callGo(l, name, target, arguments(l, target.Type()))
		if last := out[len(out)-1]; last.Type() == reflect.TypeFor[error]() {
			if !last.IsNil() {
				return results(l, lua.LNil, lua.LString(last.Interface().(error).Error()))
			}
			out = out[:len(out)-1]
		}
		for _, result := range out {
			l.Push(toLua(l, result.Interface()))
		}
		return len(out)
	}
}

func callGo(l *lua.LState, name string, target reflect.Value, args []reflect.Value) []reflect.Value {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *lua.ApiError:
			panic(cause)
		default:
			l.RaiseError("%s: %v", name, cause)
		}
	}()
	return target.Call(args)
}

func arguments(l *lua.LState, signature reflect.Type) []reflect.Value {
	fixed := signature.NumIn()
	if signature.IsVariadic() {
		fixed--
	}
	var args []reflect.Value
	for i := range fixed {
		args = append(args, argument(l, i+1, l.Get(i+1), signature.In(i)))
	}
	if !signature.IsVariadic() {
		return args
	}
	rest := signature.In(fixed)
	if l.GetTop() == fixed+1 && l.Get(-1).Type() == lua.LTTable && rest.Elem() != reflect.TypeFor[lua.LValue]() {
		for _, item := range argument(l, fixed+1, l.Get(-1), rest).Seq2() {
			args = append(args, item)
		}
		return args
	}
	for i := fixed + 1; i <= l.GetTop(); i++ {
		args = append(args, argument(l, i, l.Get(i), rest.Elem()))
	}
	return args
}

// argument converts the nth argument, or a part of it.
func argument(l *lua.LState, n int, value lua.LValue, want reflect.Type) reflect.Value {
	arg := reflect.New(want).Elem()
	expect := func(is bool, what lua.LValueType) {
		if !is {
			l.ArgError(n, what.String()+" expected, got "+value.Type().String())
		}
	}
	switch want.Kind() {
	case reflect.Interface:
		if want == reflect.TypeFor[lua.LValue]() {
			return reflect.ValueOf(&value).Elem()
		}
		converted, err := fromLua(value, 0)
		if err != nil {
			l.ArgError(n, err.Error())
		}
		if converted != nil {
			arg.Set(reflect.ValueOf(converted))
		}
	case reflect.String:
		expect(lua.LVCanConvToString(value), lua.LTString)
		arg.SetString(value.String())
	case reflect.Bool:
		arg.SetBool(lua.LVAsBool(value))
	case reflect.Slice:
		table, ok := value.(*lua.LTable)
		expect(ok, lua.LTTable)
		for i := range table.Len() {
			arg = reflect.Append(arg, argument(l, n, table.RawGetInt(i+1), want.Elem()))
		}
	case reflect.Map:
		fields := argument(l, n, value, reflect.TypeFor[any]()).Elem()
		expect(fields.Kind() == reflect.Map, lua.LTTable)
		arg.Set(fields)
	case reflect.Func:
		function, ok := value.(*lua.LFunction)
		expect(ok, lua.LTFunction)
		// Every callback takes a rune and gives one value.
		return reflect.MakeFunc(want, func(in []reflect.Value) []reflect.Value {
			return []reflect.Value{argument(l, n, callBack(l, function, lua.LNumber(in[0].Int())), want.Out(0))}
		})
	default:
		expect(lua.LVCanConvToString(value), lua.LTNumber)
		return reflect.ValueOf(lua.LVAsNumber(value)).Convert(want)
	}
	return arg
}

// callBack calls a script's function, and returns its first result.
func callBack(l *lua.LState, function *lua.LFunction, args ...lua.LValue) lua.LValue {
	l.Push(function)
	l.Call(results(l, args...), 1)
	defer l.Pop(1)
	return l.Get(-1)
}

// results pushes values, and returns how many they are.
func results(l *lua.LState, values ...lua.LValue) int {
	for _, value := range values {
		l.Push(value)
	}
	return len(values)
}
