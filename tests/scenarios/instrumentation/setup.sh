# shellcheck shell=bash
tool() { "$JAVA_HOME/bin/$1" "${@:2}"; }

mkdir first second boot
tool javac -g -d . "$CASE"/*.java "$CASE"/first/*.java
mv Subject*.class Greeter.class first
tool javac -g -d second -cp . "$CASE"/second/*.java
echo 'public class Appended {}' > boot/Appended.java
tool javac boot/Appended.java
tool jar cf boot.jar -C boot Appended.class
printf '%s\n' {Premain,Agent,Launcher-Agent}'-Class: Agent' 'Main-Class: Words' 'Boot-Class-Path: boot.jar' \
    Can-{Redefine,Retransform}'-Classes: true' > manifest
tool jar cfm agent.jar manifest Agent*.class Words*.class
