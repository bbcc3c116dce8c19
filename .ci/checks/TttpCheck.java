import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.Socket;

/** Plays TTTP with Java's own data streams. Usage: java TttpCheck.java PATH_TO_T3 */
public class TttpCheck {
    record Client(DataInputStream in, DataOutputStream out) {
        static Client connect(int port) throws IOException {
            Socket socket = new Socket("127.0.0.1", port);
            socket.setSoTimeout(30_000);
            var in = new DataInputStream(socket.getInputStream());
            return new Client(in, new DataOutputStream(socket.getOutputStream())).send(1).expect(101);
        }

        Client send(int... values) throws IOException {
            for (int value : values) out.writeInt(value);
            return this;
        }

        Client expect(int... values) throws IOException {
            for (int value : values) check(value, in.readInt());
            return this;
        }
    }

    static void check(Object expected, Object found) {
        if (!expected.equals(found)) throw new AssertionError(found + " in place of " + expected);
    }

    static void play(int port) throws IOException {
        Client[] both = {Client.connect(port), Client.connect(port)};
        check(true, both[0].expect(103).in.readBoolean());
        check(false, both[1].expect(103).in.readBoolean());
        for (int move = 0; move < 5; move++) {
            int side = move % 2;
            both[side].send(4 + side, side, move / 2);
            for (Client client : both) client.expect(104 + side, side, move / 2);
        }
        for (Client client : both) client.expect(106, 1);

        both[1].send(7, 3);
        for (Client client : both) {
            client.expect(107);
            for (int move = 0; move < 9; move++) client.expect(104 + move % 2).in.readLong();
            client.expect(106, 3);
        }
        check("Unknown request 42", both[0].send(6, 42).expect(106, 3, 901).in.readUTF());
        both[0].send(2).expect(102);
        check("Your opponent left", both[1].expect(901).in.readUTF());
    }

    public static void main(String[] arguments) throws IOException {
        var command = new ProcessBuilder(arguments[0], "serve", "--json", "--bind=127.0.0.1", "--tttp=0");
        Process server = command.start();
        try (BufferedReader events = server.inputReader()) {
            play(Integer.parseInt(events.readLine().replaceAll(".*127.0.0.1:(\\d+).*", "$1")));
        } finally {
            server.destroy();
        }
        System.out.println("ok: Java's data streams play TTTP");
    }
}
