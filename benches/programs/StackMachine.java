// A switch in a loop over an enum: an interpreter for a small stack machine that counts Collatz steps.
public class StackMachine {
    enum Op { PUSH, LOAD, STORE, ADD, MULTIPLY, HALVE, ODD, JUMP, JUMP_IF_ZERO, STOP }

    record Instruction(Op op, int operand) {}

    static Instruction[] assemble(String text) {
        return java.util.Arrays.stream(text.split(", ")).map(line -> line.split(" "))
                .map(words -> new Instruction(Op.valueOf(words[0]), words.length > 1 ? Integer.parseInt(words[1]) : 0))
                .toArray(Instruction[]::new);
    }

    static long run(Instruction[] code, long input) {
        long[] stack = new long[8], variables = {input, 0};
        for (int top = 0, next = 0; ; ) {
            Instruction instruction = code[next++];
            switch (instruction.op()) {
                case PUSH -> stack[top++] = instruction.operand();
                case LOAD -> stack[top++] = variables[instruction.operand()];
                case STORE -> variables[instruction.operand()] = stack[--top];
                case ADD -> stack[--top - 1] += stack[top];
                case MULTIPLY -> stack[--top - 1] *= stack[top];
                case HALVE -> stack[top - 1] /= 2;
                case ODD -> stack[top - 1] &= 1;
                case JUMP -> next = instruction.operand();
                case JUMP_IF_ZERO -> next = stack[--top] == 0 ? instruction.operand() : next;
                case STOP -> { return variables[1]; }
            }
        }
    }

    public static void main(String[] args) {
        Instruction[] code = assemble("LOAD 0, PUSH -1, ADD, JUMP_IF_ZERO 22, LOAD 1, PUSH 1, ADD, STORE 1, LOAD 0, ODD, JUMP_IF_ZERO 18, "
                + "LOAD 0, PUSH 3, MULTIPLY, PUSH 1, ADD, STORE 0, JUMP 0, LOAD 0, HALVE, STORE 0, JUMP 0, STOP");
        Bench.run(() -> {
            long sum = 0;
            for (int input = 1; input < 4000; input++) sum += run(code, input);
            return sum;
        });
    }
}
