# shellcheck shell=bash
# A native agent, which also supplies the class path.
$JAVA "-agentpath:$BUILT/agent.so=loading" -Dfrom.outside=given -cp none Inspected
