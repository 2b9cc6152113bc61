# shellcheck shell=bash
# The JDK's debugging agent on the loopback interface: first with jdb, then with a program that does what IDEs do.
trap 'kill $(jobs -p) 2> /dev/null || true' EXIT

# Prints the first match of a pattern in a file, once it is there.
await() {
    for _ in {1..6000}; do
        grep -m1 -oE "$2" "$1" | sed -n 1p | grep . && return
        sleep 0.02
    done
    cat "$1" >&2
    return 1
}

start() {
    : > output
    $JAVA "$1" -cp "$BUILT" Debuggee "${@:2}" >> output &
    debuggee=$!
    port=$(await output '[0-9]+$')
}

finish() {
    wait $debuggee || echo "exit $?"
    grep -v '^Listening' output
}

# Gives jdb a command, and waits for the answer and the next prompt.
say() {
    : > answers
    echo "$1" >&3
    await answers "$2"
    await answers '^main\[[0-9]\] $' > /dev/null
}

start -Xrunjdwp:transport=dt_socket,server=y,address=127.0.0.1:0
mkfifo commands
: > answers
"$JAVA_HOME/bin/jdb" -sourcepath "$CASE" -attach "127.0.0.1:$port" < commands >> answers &
exec 3> commands
await answers 'main\[1\]'
say 'stop in Debuggee.stage' 'Deferring breakpoint'
say cont 'Debuggee.stage\(\), line=[0-9]+'
say 'stop in Debuggee.square' 'Set breakpoint'
say cont 'Debuggee.square\(\), line=[0-9]+'
say 'set x = 20' 'x = 20 = 20'
say next 'square\(\), line=[0-9]+'
say locals 'product = [0-9]+'
say 'step up' 'mix\(\), line=[0-9]+'
say 'clear Debuggee.square' 'Removed'
say cont 'Debuggee.stage\(\), line=[0-9]+'
say where '\[2\] .*'
say up 'main\[2\]'
say locals 'label = .*'
say 'set n = 5000' 'n = 5000 = 5000'
say 'print pair[1] + Debuggee.square(n)' ' = [0-9]+'
echo cont >&3
await answers 'The application exited'
finish

start -agentlib:jdwp=transport=dt_socket,server=y,address=127.0.0.1:0 everything
"$JAVA_HOME/bin/java" -cp "$BUILT" Debugger "$port" "$CASE/Debuggee.java" "$BUILT/swapped/Swapped.class"
finish
