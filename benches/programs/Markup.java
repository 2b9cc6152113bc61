// The JDK's XML parser, DOM and serializer: much library code, with a flat profile.
import java.io.*;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import org.w3c.dom.*;
import org.xml.sax.InputSource;

public class Markup {
    static long rewrite(String text) throws Exception {
        Document document = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new InputSource(new StringReader(text)));
        NodeList books = document.getElementsByTagName("book");
        Element[] all = new Element[books.getLength()];
        for (int i = 0; i < all.length; i++) all[i] = (Element) books.item(i);
        for (Element book : all) book.setAttribute("size", Integer.toString(book.getTextContent().length()));
        StringWriter out = new StringWriter();
        TransformerFactory.newInstance().newTransformer().transform(new DOMSource(document), new StreamResult(out));
        return out.toString().hashCode();
    }

    public static void main(String[] args) {
        StringBuilder text = new StringBuilder("<shelf>");
        for (int i = 0; i < 2000; i++) text.append("<book id='b").append(i).append("'><title>Tides &amp; times ").append(i * 7).append("</title><year>").append(1900 + i % 120).append("</year></book>\n");
        String shelf = text + "</shelf>";
        Bench.run(() -> {
            try {
                return rewrite(shelf);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
    }
}
