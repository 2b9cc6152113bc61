// A priority queue of records, and lists of edges: Dijkstra's algorithm on a road-like graph.
import java.util.*;

public class ShortestPaths {
    record Edge(int to, double length) {}

    record Visit(int node, double distance) {}

    static long distancesFrom(int start, List<List<Edge>> graph) {
        double[] best = new double[graph.size()];
        Arrays.fill(best, Double.POSITIVE_INFINITY);
        PriorityQueue<Visit> queue = new PriorityQueue<>(Comparator.comparingDouble(Visit::distance));
        queue.add(new Visit(start, best[start] = 0));
        while (!queue.isEmpty()) {
            Visit visit = queue.poll();
            if (visit.distance() > best[visit.node()]) continue;
            for (Edge edge : graph.get(visit.node())) {
                double distance = visit.distance() + edge.length();
                if (distance < best[edge.to()]) queue.add(new Visit(edge.to(), best[edge.to()] = distance));
            }
        }
        return Arrays.hashCode(best);
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        List<List<Edge>> graph = new ArrayList<>();
        for (int node = 0; node < 20_000; node++) {
            graph.add(new ArrayList<>());
            for (int i = 0; i < 5; i++) graph.get(node).add(new Edge((node + random.nextInt(400)) % 20_000, random.nextDouble()));
        }
        Bench.run(() -> distancesFrom(0, graph) + distancesFrom(777, graph) + distancesFrom(15_000, graph));
    }
}
