<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>test</groupId>
  <artifactId>adder</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.x</version>
    </dependency>
  </dependencies>
  <build>
    <!-- run.sh finds the versions that Debian has installed. -->
    <plugins>
      <plugin><artifactId>maven-resources-plugin</artifactId><version>${resources}</version></plugin>
      <plugin><artifactId>maven-compiler-plugin</artifactId><version>${compiler}</version></plugin>
      <plugin><artifactId>maven-surefire-plugin</artifactId><version>${surefire}</version></plugin>
    </plugins>
  </build>
</project>
