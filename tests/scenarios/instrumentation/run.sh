# shellcheck shell=bash
# java.lang.instrument. Runs with and without an agent take turns, so each finds the other's code in the cache.
agent=$BUILT/agent.jar
# An emulated VM has another JAVA_HOME, whose tools do not run here.
export JCMD=$JAVA_HOME/bin/jcmd
$JAVA -cp "$agent" Words
$JAVA "-javaagent:$agent=Words\$Source:app:rip" -cp "$agent" Words retransform now
$JAVA -jar "$agent" retransform now
$JAVA -Djdk.attach.allowAttachSelf -cp "$agent" Words "$agent"
$JAVA -Djdk.attach.allowAttachSelf -XX:-EnableDynamicAgentLoading -cp "$agent" Words "$agent" 2> /dev/null || echo "exit $?"
$JAVA "-javaagent:$agent" --limit-modules java.base,jdk.attach -cp "$agent" Words
$JAVA "-javaagent:$agent" -cp "$BUILT:$BUILT/first" Redefinition "$BUILT"
for missing in -javaagent:none.jar -agentlib:none -agentpath:/none.so; do
    $JAVA $missing -cp "$agent" Words > /dev/null 2>&1 || echo "$missing: exit $?"
done
