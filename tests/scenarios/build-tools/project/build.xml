<project default="test">
  <path id="jars" path="out:/usr/share/java/junit4.jar:/usr/share/java/hamcrest.jar"/>
  <target name="test">
    <mkdir dir="out"/>
    <javac srcdir="src/main/java:src/test/java" destdir="out" classpathref="jars" includeantruntime="false"/>
    <junit fork="true" printsummary="true" haltonfailure="true">
      <classpath refid="jars"/>
      <test name="AdderTest"/>
    </junit>
  </target>
</project>
